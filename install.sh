#!/bin/sh
# Builds and installs MCP Switchboard.
set -eu
cd "$(dirname "$0")"
umask 022
PREFIX=${PREFIX:-/usr/local}
data=$PREFIX/share/mcp-switchboard

make --silent --jobs="$(nproc)" PREFIX="$PREFIX" all
make --silent PREFIX="$PREFIX" install
ldconfig

groupadd --system --force mcp-callers
for user in mcp-disconnected mcp-local mcp-external; do
    id "$user" >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin "$user"
done
for argument; do
    case $argument in
    --caller=*) usermod --append --groups mcp-callers "${argument#*=}" ;;
    esac
done

install -d /etc/mcp-switchboard/profiles /etc/mcp-switchboard/plugins /opt/plugins \
    /var/lib/mcp-switchboard
install -d -m 700 /etc/mcp-switchboard/secrets /var/lib/mcp-switchboard/state \
    /var/lib/mcp-switchboard/denied
place() {
    [ ! -e "$1" ] || [ -e "$2/${1##*/}" ] || install -m 644 "$1" "$2"
}
for profile in "$data"/profiles/*.ini; do
    place "$profile" /etc/mcp-switchboard/profiles
done
for example in hash weather finance; do
    place "$data/examples/$example.so" /opt/plugins
    place "$data/examples/$example.ini" /etc/mcp-switchboard/plugins
done
if [ -e "$PREFIX/bin/launcher" ]; then
    chown root:mcp-callers "$PREFIX/bin/launcher"
    chmod 4750 "$PREFIX/bin/launcher"
fi
if [ -e "$PREFIX/bin/switchboard" ] && [ -e admin/firewall.c ]; then
    "$PREFIX/bin/switchboard" firewall apply
fi
