# shellcheck shell=bash
# The world's file systems. Whatever is written outside the checkout ends up in memory.

# The checkout and the caches may lie in any of the folders that are about to be covered, so they
# are bound below /run/world first. Descriptors keep them in reach should they lie in /run itself.
keep() {
    mkdir "/run/world/$2"
    mount --no-canonicalize --bind "/proc/$$/fd/$1" "/run/world/$2"
}

# shellcheck disable=SC2034 # the loop reads these variables by name
make_run() {
    local checkout build='' shared='' cache='' node='' python=''
    exec {checkout}<.
    [[ $BUILD != /* && $BUILD != ../* ]] || exec {build}<"$BUILD"
    [ -z "$WORLD_SHARED" ] || exec {shared}<"$WORLD_SHARED"
    [ ! -d "$WORLD_CACHE" ] || exec {cache}<"$WORLD_CACHE"
    [ ! -d "$BUILD/tests/node" ] || exec {node}<"$BUILD/tests/node"
    [ ! -d "$BUILD/tests/python" ] || exec {python}<"$BUILD/tests/python"

    mount -t tmpfs -o mode=755 world /run
    mkdir -m 700 /run/world
    mkdir -m 1777 /run/lock
    # See tests/sanitizers/reports.c.
    truncate --size=16M /run/sanitizer-reports
    chmod 666 /run/sanitizer-reports
    local name descriptor
    for name in checkout build shared cache node python; do
        descriptor=${!name}
        [ -n "$descriptor" ] || continue
        keep "$descriptor" "$name"
        exec {descriptor}<&-
    done
    [ -z "$build" ] || BUILD=/run/world/build
    [ -z "$cache" ] || mount -o remount,bind,ro /run/world/cache
    unset WORLD_SHARED WORLD_CACHE
    cd /run/world/checkout || return
}

make_overlays() {
    local folder layer
    # The kernel stacks two overlays at most, so there a test cannot start a world in this one.
    [ "$(stat --file-system --format=%T /usr)" != overlayfs ] || touch /run/world/on-overlay
    for folder in etc usr opt var; do
        layer=/run/world/layers/$folder
        mkdir -p "$layer/upper" "$layer/work"
        mount -t overlay -o "lowerdir=/$folder,upperdir=$layer/upper,workdir=$layer/work" \
            world "/$folder"
    done
    mount -t tmpfs -o mode=1777 world /tmp
    mount -t tmpfs -o mode=755 world /srv
    mount -t tmpfs -o mode=755 world /home
    mount -t tmpfs -o mode=700 world /root
}

make_dev() {
    local dev=/run/world/dev node
    mkdir "$dev"
    mount -t tmpfs -o mode=755,nosuid world "$dev"
    for node in null zero full random urandom tty; do
        cp -a "/dev/$node" "$dev/$node"
    done
    mkdir "$dev/pts" "$dev/shm"
    mount -t devpts -o newinstance,ptmxmode=666,mode=620 world "$dev/pts"
    mount -t tmpfs -o mode=1777 world "$dev/shm"
    ln -s pts/ptmx "$dev/ptmx"
    ln -s /proc/self/fd "$dev/fd"
    ln -s /proc/self/fd/0 "$dev/stdin"
    ln -s /proc/self/fd/1 "$dev/stdout"
    ln -s /proc/self/fd/2 "$dev/stderr"
    mount --move "$dev" /dev
}

# A fresh sysfs shows the world's own interfaces, and none of the host's cgroups or AppArmor.
make_sys() {
    mount -t sysfs -o ro world /sys
    mount -t tmpfs -o ro,mode=755 world /sys/fs/cgroup
}

# Every user may read the third-party clients and servers.
publish_tools() {
    local name
    for name in node python; do
        [ -d "/run/world/$name" ] || continue
        mkdir -p "/opt/test-$name"
        mount --bind -o ro "/run/world/$name" "/opt/test-$name"
    done
}

make_files() {
    make_run
    make_overlays
    make_dev
    make_sys
    publish_tools
    mount -o remount,bind,ro /
    # The host may have an installation of its own. This only hides it, in the overlays.
    rm -rf /etc/mcp-switchboard /var/lib/mcp-switchboard /opt/plugins
}
