"""The node's images. There is no registry, and unpacking them under emulation takes minutes."""

import hashlib
import json
import shutil
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

from support import BUILD, Host, paths, run, wait_until

PAUSE = "localhost/pause:1"
# The guest's own containerd, so that it finds its own format.
_PROGRAMS = paths.CACHE / "debian12/root/usr/bin"


def _pack(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Adds a layer with those files to the unpacked archive in `folder`, and packs that up."""
    layer = folder.with_suffix(".layer")
    for name, content in files.items():
        path = layer / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o644 if path.suffix else 0o755)
    run(["tar", "-cf", folder / "added.tar", "-C", layer, "."], check=True)

    manifest = json.loads((folder / "manifest.json").read_text())
    manifest[0]["Layers"].append("added.tar")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    config = json.loads((folder / manifest[0]["Config"]).read_text())
    digest = hashlib.sha256((folder / "added.tar").read_bytes()).hexdigest()
    config["rootfs"]["diff_ids"].append(f"sha256:{digest}")
    config["history"].append({"created_by": "the tests"})
    (folder / manifest[0]["Config"]).write_text(json.dumps(config))

    archive = folder.with_suffix(".tar")
    run(["tar", "-cf", archive, "-C", folder, *(path.name for path in folder.iterdir())],
        check=True)
    shutil.rmtree(folder)
    return archive


def gateway_image(folder: Path, files: Mapping[str, bytes]) -> Path:
    """What `make image` built, under its own name, with more files."""
    with tarfile.open(BUILD / "mcp-switchboard-image.tar") as archive:
        archive.extractall(folder / "gateway")
    return _pack(folder / "gateway", files)


def pause_image(folder: Path) -> Path:
    """The process that holds a pod's namespaces."""
    empty = folder / "pause"
    empty.mkdir()
    (empty / "manifest.json").write_text(
        json.dumps([{"Config": "config.json", "RepoTags": [PAUSE], "Layers": []}]))
    (empty / "config.json").write_text(json.dumps({
        "os": "linux", "architecture": "amd64", "history": [],
        "config": {"Entrypoint": ["/busybox", "sleep", "1d"]},
        "rootfs": {"type": "layers", "diff_ids": []}}))
    return _pack(empty, {"busybox": Path("/bin/busybox").read_bytes()})


def unpack(store: Path, *archives: Path) -> None:
    """Makes `store` a root folder for containerd that holds the images. The archives are spent."""
    with Host() as host:
        scratch = host.folder()
        settings = host.write(scratch / "config.toml", f"""
            version = 2
            root = "{store}"
            state = "{scratch}/state"
            disabled_plugins = ["io.containerd.grpc.v1.cri"]
            grpc.address = "{scratch}/socket"
            """)
        daemon = host.spawn([_PROGRAMS / "containerd", f"--config={settings}"],
                            stderr=subprocess.DEVNULL)
        wait_until((scratch / "socket").exists, "containerd")
        for archive in archives:
            run([_PROGRAMS / "ctr", f"--address={scratch}/socket", "--namespace=k8s.io",
                 "images", "import", archive], check=True, timeout=600)
            archive.unlink()
        daemon.terminate()
        daemon.wait()
