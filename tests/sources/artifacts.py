"""Builds npm tarballs, wheels and OCI images around the tiny servers."""

import gzip
import hashlib
import io
import json
import re
import tarfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import BUILD, run

HERE = Path(__file__).parent
OCI = "application/vnd.oci.image."
Member = tuple[tarfile.TarInfo, bytes]


def member(name: str, content: bytes | str = b"", mode: int = 0o755,
           kind: bytes = tarfile.REGTYPE, target: str = "") -> Member:
    data = content.encode() if isinstance(content, str) else content
    info = tarfile.TarInfo(name)
    info.size, info.mode, info.type, info.linkname = len(data), mode, kind, target
    return info, data


def symlink(name: str, target: str | Path) -> Member:
    return member(name, kind=tarfile.SYMTYPE, target=str(target))


def tar(members: Iterable[Member]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, data in members:
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def compress(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=1, mtime=0)


def npm_package(name: str = "tiny", version: str = "1.0.0", files: Mapping[str, str] | None = None,
                **fields: Any) -> tuple[dict[str, Any], bytes]:
    """The package's description, and its tarball."""
    description = {"name": name, "version": version, "bin": "server.cjs", **fields}
    contents = {"package.json": json.dumps(description), "version": version,
                "server.cjs": (HERE / "tiny_server.cjs").read_text(), **(files or {})}
    return description, compress(tar(member(f"package/{path}", text)
                                     for path, text in contents.items()))


def wheel(folder: Path, name: str = "tiny_server", version: str = "1.0",
          programs: Sequence[str] = ("tiny-server",), requires: Sequence[str] = ()) -> Path:
    info = f"{name}-{version}.dist-info"
    imports = "".join(f"import {re.split(r'[^a-z_]', each)[0]}\n" for each in requires)
    contents = {
        f"{name}.py": imports + (HERE / "tiny_server.py").read_text(),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                            + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\n"
                                    + "".join(f"{each} = {name}:main\n" for each in programs),
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for inside, text in contents.items():
            archive.writestr(inside, text)
    return path


def sdist(folder: Path, name: str, prelude: str = "") -> Path:
    """A source package whose setup.py runs the prelude first."""
    setup = (f"{prelude}\nfrom setuptools import setup\nsetup(name='{name}', version='1.0', "
             f"py_modules=['{name}'], entry_points={{'console_scripts': ['{name}={name}:main']}})")
    path = folder / f"{name}-1.0.tar.gz"
    path.write_bytes(compress(tar([
        member(f"{name}-1.0/setup.py", setup),
        member(f"{name}-1.0/pyproject.toml", "[build-system]\nrequires=['setuptools', 'wheel']"),
        member(f"{name}-1.0/{name}.py", (HERE / "tiny_server.py").read_text())])))
    return path


def static_server(name: str = "server") -> Member:
    return member(name, (BUILD / "tests/sources/tiny-static").read_bytes())


def glibc_server(name: str) -> list[Member]:
    """The dynamic server and its libraries, laid out as in Debian: /lib is a link into /usr."""
    program = BUILD / "tests/sources/tiny-dynamic"
    libraries = re.findall(r"(/\S+) \(0x", run(["ldd", program], check=True).stdout)
    return [member(name, program.read_bytes()), symlink("lib", "usr/lib"),
            symlink("lib64", "usr/lib64"),
            *(member("usr" + path.removeprefix("/usr"), Path(path).read_bytes())
              for path in libraries)]


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Layout:
    """An OCI image layout in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tags: dict[str, dict[str, Any]] = {}
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def path(self, digest: str) -> Path:
        return self.folder / "blobs" / digest.replace(":", "/")

    def blob(self, media_type: str, content: bytes | dict[str, Any]) -> dict[str, Any]:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.path(digest_of(data)).write_bytes(data)
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def tag(self, tag: str, descriptor: dict[str, Any]) -> str:
        self.tags[tag] = {**descriptor, "annotations": {"org.opencontainers.image.ref.name": tag}}
        (self.folder / "index.json").write_text(
            json.dumps({"schemaVersion": 2, "manifests": list(self.tags.values())}))
        return str(descriptor["digest"])

    def add(self, tag: str, *layers: Iterable[Member], as_docker: bool = False,
            platform: Mapping[str, str] | None = None, **config: Any) -> str:
        """Adds an image and returns its digest. With as_docker it is a list of Docker's kind."""
        docker = "application/vnd.docker."
        types = ([docker + "image.rootfs.diff.tar.gzip", docker + "container.image.v1+json",
                  docker + "distribution.manifest.v2+json"] if as_docker else
                 [OCI + "layer.v1.tar+gzip", OCI + "config.v1+json", OCI + "manifest.v1+json"])
        architecture = run(["dpkg", "--print-architecture"], check=True).stdout.strip()
        platform = {"os": "linux", "architecture": architecture, **(platform or {})}
        archives = [tar(layer) for layer in layers]
        rootfs = {"type": "layers", "diff_ids": [digest_of(each) for each in archives]}
        image = self.blob(types[2], {
            "schemaVersion": 2, "mediaType": types[2],
            "config": self.blob(types[1], {**platform, "config": config, "rootfs": rootfs}),
            "layers": [self.blob(types[0], compress(each)) for each in archives]})
        if as_docker:
            kind = docker + "distribution.manifest.list.v2+json"
            image = self.blob(kind, {"schemaVersion": 2, "mediaType": kind,
                                     "manifests": [{**image, "platform": platform}]})
        return self.tag(tag, image)
