# shellcheck shell=sh
# Left to itself, dpkg would put the new launcher in place before its programs, and delete those of
# the old one under it. So for the length of an upgrade, they are diverted out of dpkg's reach. The
# provisioning script then switches launchers, and removes the old programs once they are unused.
diverter=mcp-switchboard-upgrade

waiting_name() {
    echo "${1%/*}/.${1##*/}.new"
}

begin_diversions() {
    dpkg-query --listfiles mcp-switchboard |
        grep -E '^/usr/(bin/launcher|libexec/mcp-switchboard/.*)$' |
        grep -vE '/(provision|pool-check)$' | while read -r file; do
        [ -d "$file" ] || dpkg-divert --quiet --package $diverter --no-rename \
            --divert "$(waiting_name "$file")" --add "$file"
    done
}

diverted_files() {
    LC_ALL=C dpkg-divert --list $diverter | cut -d ' ' -f 3
}

# These exist if the same build was unpacked again.
restore_diverted_programs() {
    for file in $(diverted_files | grep ^/usr/libexec/); do
        [ ! -e "$(waiting_name "$file")" ] || mv "$(waiting_name "$file")" "$file"
    done
}

end_diversions() {
    for file in $(diverted_files); do
        dpkg-divert --quiet --package $diverter --no-rename --remove "$file"
    done
}
