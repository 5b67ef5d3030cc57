# shellcheck shell=sh
# Deletes policy, secrets, state and accounts. install.sh and the package's postrm both include
# this, since by then nothing is left installed. Plugins that the administrator added stay.

# dpkg runs no prerm for an upgrade that was only unpacked, so unedited examples may still be there.
# Without their manifests they would run under any profile.
for record in /var/lib/mcp-switchboard/shipped/plugins-*.so; do
    example=/opt/plugins/${record##*/plugins-}
    if [ -f "$example" ] && sha256sum <"$example" | cmp -s - "$record"; then
        rm "$example"
    fi
done
rm -rf --one-file-system /etc/mcp-switchboard /var/lib/mcp-switchboard
for folder in /opt/plugins/.store /opt/plugins; do
    [ ! -d "$folder" ] || rmdir --ignore-fail-on-non-empty "$folder" || true
done

# A profile may name an account that was there before. Only ours carry this comment.
accounts=$(awk -F: '$5 ~ /^MCP Switchboard (profile|gateway)$/ || $1 == "mcp-installer" {
    print $1 }' /etc/passwd)
for account in $accounts; do
    userdel "$account" || true
done
for group in $accounts mcp-callers; do
    ! getent group "$group" >/dev/null || groupdel "$group" || true
done
