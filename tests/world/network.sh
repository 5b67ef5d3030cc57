# shellcheck shell=bash
# The world's network: one veth pair, behind which the namespace "internet" plays every other
# machine. Neither end has any other link, so no packet can leave. tests/support/network.py names
# these addresses. The host's public networks are narrow, so that the internet's addresses lie
# behind its gateway and are not its neighbours.

make_network() {
    ip netns add internet
    ip -batch - <<END
link set lo up
link add eth0 type veth peer name eth0 netns internet
address add 203.0.113.2/29 dev eth0
address add 192.168.77.2/24 dev eth0
link set eth0 up
route add default via 203.0.113.1
END
    ip -netns internet -batch - <<END
link set lo up
address add 203.0.113.1/24 dev eth0
address add 203.0.113.10/24 dev eth0
address add 203.0.113.11/24 dev eth0
address add 192.168.77.10/24 dev eth0
address add 10.77.0.10/32 dev eth0
address add 172.17.0.2/32 dev eth0
address add 100.64.77.10/32 dev eth0
address add 169.254.77.10/32 dev eth0
link set eth0 up
END
    [ ! -d /proc/sys/net/ipv6 ] || make_ipv6

    hostname world
    rm -f /etc/resolv.conf /etc/hosts
    echo 'nameserver 127.0.0.53' >/etc/resolv.conf
    printf '127.0.0.1 localhost world\n::1 localhost\n' >/etc/hosts
}

make_ipv6() {
    ip -batch - <<END
address add 2001:db8::2/125 dev eth0 nodad
address add fd00:77::2/64 dev eth0 nodad
address add fe80::77:2/64 dev eth0 nodad
route add default via 2001:db8::1
END
    ip -netns internet -batch - <<END
address add 2001:db8::1/64 dev eth0 nodad
address add 2001:db8::10/64 dev eth0 nodad
address add 2001:db8::11/64 dev eth0 nodad
address add fd00:77::10/64 dev eth0 nodad
address add fe80::77:10/64 dev eth0 nodad
END
}
