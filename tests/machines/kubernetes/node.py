"""The cluster's one node: a Debian 12 guest of its own, on a link that only the world has.

To the node and its pods, the world is every other machine: its public address is the internet.
"""

import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from guest.booted import Machine, emulator
from machines.kubernetes import control_plane, node_images
from support import Host, run

# node-files/start gives it these.
ADDRESS = "10.88.0.2"
PUBLIC_ADDRESS = "198.51.100.2"


def make_link(host: Host) -> None:
    tun = host.folder("/dev/net") / "tun"
    os.mknod(tun, stat.S_IFCHR | 0o600, os.makedev(10, 200))
    run(["ip", "tuntap", "add", "node", "mode", "tap"], check=True)
    host.callback(run, ["ip", "link", "delete", "node"])
    run(["ip", "-batch", "-"], check=True, input=f"""
        address add {control_plane.ADDRESS}/24 dev node
        link set node up
        route add {control_plane.PODS} via {ADDRESS}
        route add {control_plane.SERVICES} via {ADDRESS}
        """.rstrip())


def _fill_disk(folder: Path, kubeconfig: Path, plugins: Mapping[str, str]) -> None:
    files = folder / "files"
    shutil.copytree(Path(__file__).with_name("node-files"), files)
    for path in (control_plane.PROGRAMS / "kubelet", control_plane.PROGRAMS / "kube-proxy",
                 kubeconfig, kubeconfig.with_name("apiserver.crt")):
        shutil.copy(path, files)
    added = {name: text.encode() for name, text in plugins.items()}
    node_images.unpack(files / "containerd", node_images.pause_image(folder),
                       node_images.gateway_image(folder, added))
    run(["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-E", "lazy_itable_init=0",
         "-d", files, folder / "disk"], check=True, timeout=600)
    shutil.rmtree(files)


def start(host: Host, folder: Path, kubeconfig: Path, plugins: Mapping[str, str]) -> Machine:
    """`plugins` are files for the gateway's image. The disk is filled while the guest boots."""
    with (folder / "disk").open("wb") as disk:
        disk.truncate(8 << 30)
    devices = ["-netdev", "tap,id=link,ifname=node,script=no,downscript=no",
               "-device", "virtio-net-pci,netdev=link,romfile=",
               "-drive", f"if=virtio,format=raw,cache=unsafe,file={folder / 'disk'}"]
    # Go reads the clock all the time, and any other than the processor's is slow to emulate.
    arguments = "systemd.mask=guest-network.service tsc=reliable"
    host.enter_context(emulator("debian12", folder, devices, arguments))
    _fill_disk(folder, kubeconfig, plugins)
    machine = Machine(folder)
    host.callback(machine.close)
    machine.check("""
        blockdev --flushbufs /dev/vdb
        mkdir /node
        mount /dev/vdb /node
        /node/start""")
    return machine
