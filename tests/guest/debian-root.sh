# shellcheck shell=bash
# Keeps small Debian systems in the cache, which all of a user's checkouts share.

PATH=$PATH:/usr/sbin:/sbin
caches=${XDG_CACHE_HOME:-$HOME/.cache}/mcp-switchboard
isolated=(unshare --mount --pid --ipc --uts --fork --kill-child --mount-proc)

# Sets `cache`, and holds its lock on descriptor 9.
open_cache() {
    cache=$caches/$1
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$cache/log" 2>&1 9>&- || { tail -n 20 "$cache/log" >&2 && return 1; }
}

# bootstrap SUITE [MMDEBSTRAP OPTION]... makes $cache/root anew.
bootstrap() {
    local suite=$1
    shift
    rm -rf --one-file-system "$cache/root" "$cache/root.new"
    quietly "${isolated[@]}" mmdebstrap --mode=root --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$@" "$suite" "$cache/root.new"
    mv "$cache/root.new" "$cache/root"
}

# provide SUITE LIST... leaves $cache/root with the lists' packages, and adds only what is missing.
provide() {
    local suite=$1
    shift
    [ -d "$cache/root" ] || bootstrap "$suite" --variant=minbase
    cat "$@" >"$cache/root/root/packages.txt"
    cp setup/install-packages "$cache/root/root"
    cp --dereference --remove-destination /etc/resolv.conf /etc/hosts "$cache/root/etc"
    quietly "${isolated[@]}" --root="$cache/root" env -i PATH=/usr/sbin:/usr/bin \
        ${http_proxy+"http_proxy=$http_proxy"} sh -ec '
        dpkg --configure --pending; /root/install-packages /root/packages.txt; apt-get clean'
}

# Makes $cache/disk from $cache/root. What a guest writes never reaches it.
make_disk() {
    rm -f "$cache/disk.new"
    quietly mke2fs -t ext4 -E lazy_itable_init=0 -d "$cache/root" "$cache/disk.new" 12G
    cp "$(printf '%s\n' "$cache"/root/boot/vmlinuz-* | sort -V | tail -n 1)" "$cache/kernel"
    mv "$cache/disk.new" "$cache/disk"
}

# Whether the cache was made from what is on the standard input. After `remember`, it was.
is_current() {
    sha256sum >"$cache/wanted"
    cmp -s "$cache/wanted" "$cache/made"
}

remember() {
    cp "$cache/wanted" "$cache/made"
}
