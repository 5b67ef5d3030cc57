# shellcheck shell=sh
# Deletes policy, secrets, state and accounts. install.sh and the package's postrm both include
# this, since by then nothing is left installed. Plugins that the administrator added stay.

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
