"""switchboard plugin add --image"""

import json
import os
import stat
import tarfile
from functools import partial

import pytest
from artifacts import Layout, glibc_server, member, static_server, symlink
from published import PROFILE, add, describe, describe_officially, forget_later, record, snapshot
from registries import BASIC, image_registry
from support import Authority, launcher, paths, run

NAME = "images.example.com/team/tiny"
POLICY = "/etc/containers/policy.json"
ACCEPT = [{"type": "insecureAcceptAnything"}]
REJECT = [{"type": "reject"}]


@pytest.fixture
def layout(host, tmp_path):
    host.write(POLICY, json.dumps({"default": ACCEPT}))
    return Layout(tmp_path / "layout")


@pytest.fixture
def registry(host, servers, layout):
    """Serves the layout with a CA and a login that only root's settings know."""
    authority = Authority()
    servers.https("images.example.com", partial(image_registry, layout),
                  context=authority.context("images.example.com"))
    host.write("/etc/containers/certs.d/images.example.com/ca.crt",
               authority.certificate.read_text(), mode=0o600)
    host.write("/root/.docker/config.json",
               json.dumps({"auths": {"images.example.com": {"auth": BASIC}}}), mode=0o600)


def assert_refused(host, reference, cause):
    before = snapshot()
    done = add(host, "tiny", f"--image={reference}", check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert snapshot() == before


def test_an_official_client_calls_a_glibc_image_from_a_registry(host, layout, registry):
    variables = {"PATH": "/opt/tiny/bin", "MODE": "a;b #c", "lower_case": "1", "LINES": "a\nb",
                 "EMPTY": "", "SPACED": " x ", "QUOTES": "'\" #"}
    digest = layout.add(
        "1", [*glibc_server("opt/tiny/bin/serve"), member("app/old", "x")],
        [member("app/.wh.old"), member("app/data", "the image's", mode=0o600)], as_docker=True,
        Entrypoint=["serve", "--stdio"], Cmd=["default"], WorkingDir="/app",
        Env=[f"{name}={value}" for name, value in variables.items()])

    add(host, "tiny", f"--image={NAME}:1@{digest}")

    seen = describe_officially(launcher(PROFILE, "tiny"), "data")
    assert (seen["arguments"], seen["folder"]) == (["--stdio", "default"], "/app")
    assert seen["environment"].items() >= variables.items()
    assert seen["file"] == "the image's"
    assert describe("tiny", "/app/old")["file"] is None


def test_an_official_client_calls_an_image_with_no_c_library(host, layout):
    digest = layout.add("1", [static_server()], Entrypoint=["/server"], Cmd=["default"],
                        WorkingDir="/not/in/a/layer", Env=["MODE=image"])

    done = add(host, "tiny", f"--image=oci:{layout.folder}:1", "--env=MODE=mine", "--", "mine")

    assert digest in done.stdout and record("tiny")["version"] == digest
    seen = describe_officially(launcher(PROFILE, "tiny"), "/proc/self/status")
    assert (seen["arguments"], seen["folder"]) == (["mine"], "/not/in/a/layer")
    assert seen["environment"]["MODE"] == "mine"
    assert "Seccomp:\t2" in seen["file"] and "NoNewPrivs:\t1" in seen["file"]


@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_a_saved_archive_is_an_image_too(host, layout, tmp_path, transport):
    layout.add("1", [static_server()], Cmd=["/server", "word"])
    run(["skopeo", "copy", f"oci:{layout.folder}:1", f"{transport}:{tmp_path}/saved"], check=True)

    add(host, "tiny", f"--image={transport}:saved", cwd=tmp_path)

    assert describe("tiny")["arguments"] == ["word"]


def test_layers_may_be_compressed_with_zstd(host, layout, tmp_path):
    layout.add("1", [static_server()], Cmd=["/server", "word"])
    run(["skopeo", "copy", "--dest-compress-format=zstd", f"oci:{layout.folder}:1",
         f"oci:{tmp_path}/zstd:1"], check=True)
    assert "+zstd" in run(["skopeo", "inspect", "--raw", f"oci:{tmp_path}/zstd:1"]).stdout

    add(host, "tiny", f"--image={tmp_path}/zstd")

    assert describe("tiny")["arguments"] == ["word"]


def test_plain_http_serves_only_on_the_loopback_or_where_the_host_allows_it(host, servers, layout):
    digest = layout.add("1", [static_server()], Cmd=["/server", "word"])
    serve = partial(image_registry, layout)
    near = "127.0.0.1:%d" % servers.http("near.example.com", serve, address="127.0.0.1", port=0)
    far = "127.example.com:%d" % servers.http("127.example.com", serve, port=0)
    host.write("/root/.docker/config.json",
               json.dumps({"auths": {each: {"auth": BASIC} for each in (near, far)}}), mode=0o600)
    assert_refused(host, f"{far}/tiny@{digest}", "https://")
    host.write("/etc/containers/registries.conf",
               f'[[registry]]\nlocation = "{far}"\ninsecure = true\n')

    for name, place in ("near", near), ("far", far):
        add(host, name, "--image", f"{place}/tiny@{digest}")
        assert record(name)["version"] == digest


def test_an_image_is_added_where_a_container_masks_parts_of_proc(host, layout):
    layout.add("1", [static_server()], Entrypoint=["/server"])
    forget_later(host, "tiny")
    run(["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/uptime && exec "$@"', "-",
         "switchboard", "plugin", "add", "tiny", f"--profile={PROFILE}",
         f"--image=oci:{layout.folder}:1"], check=True)
    assert describe("tiny")


def test_a_wrong_digest_changes_nothing(host, layout, registry):
    digest = layout.add("1", [static_server()], Entrypoint=["/server"])
    other = layout.add("2", [static_server()], Entrypoint=["/server", "other"])
    assert_refused(host, f"oci:{layout.folder}:1@{other}", f"digest is {digest}, not {other}")
    assert_refused(host, f"{NAME}@{digest[:-1]}", "is no digest")

    layout.path(digest).write_bytes(layout.path(other).read_bytes())
    assert_refused(host, f"{NAME}@{digest}", "digest")


def test_a_layer_that_was_swapped_changes_nothing(host, layout):
    digests = [layout.add(tag, [member("file", tag)], Cmd=["/file"]) for tag in "12"]
    first, second = (json.loads(layout.path(digest).read_text())["layers"][0]["digest"]
                     for digest in digests)
    layout.path(first).write_bytes(layout.path(second).read_bytes())

    assert_refused(host, f"oci:{layout.folder}:1@{digests[0]}", "Digest did not match")


def test_a_tag_that_moves_during_the_download_changes_nothing(host, servers, layout):
    layout.add("1", [member("file", "1")], Cmd=["/file"])
    layout.add("2", [member("file", "2")], Cmd=["/file"])

    def moving(exchange):
        image_registry(layout, exchange)
        if exchange.path.endswith("/manifests/1"):
            layout.tags["1"] = layout.tags["2"]

    servers.https("images.example.com", moving)
    host.write("/run/containers/0/auth.json",
               json.dumps({"auths": {"images.example.com": {"auth": BASIC}}}), mode=0o600)

    assert_refused(host, f"{NAME}:1", "what arrived is not the image")


def test_the_policy_for_a_local_path_is_honoured(host, layout):
    layout.add("1", [static_server()], Entrypoint=["/server"])
    reference, scope = f"oci:{layout.folder}:1", str(layout.folder.parent)

    host.write(POLICY, json.dumps({"default": ACCEPT, "transports": {"oci": {scope: REJECT}}}))
    assert_refused(host, reference, "rejected by policy")

    host.write(POLICY, json.dumps({"default": REJECT, "transports": {"oci": {scope: ACCEPT}}}))
    add(host, "tiny", f"--image={reference}")


def test_a_policy_that_wants_a_signature_admits_only_a_signed_image(
        host, layout, registry, tmp_path):
    digest = layout.add("1", [static_server()], Entrypoint=["/server"])
    keys = {"GNUPGHOME": str(host.folder(mode=0o700))}
    host.callback(run, ["gpgconf", "--kill", "gpg-agent"], env=keys)
    run(["gpg", "--batch", "--passphrase=", "--quick-generate-key", "publisher", "ed25519"],
        env=keys, check=True)
    run(["gpg", "--output", tmp_path / "key.gpg", "--export"], env=keys, check=True)
    wanted = [{"type": "signedBy", "keyType": "GPGKeys", "keyPath": str(tmp_path / "key.gpg")}]
    host.write(POLICY, json.dumps({"default": REJECT, "transports": {"docker": {NAME: wanted}}}))
    signatures = tmp_path / "signatures/team" / f"tiny@{digest.replace(':', '=')}"
    signatures.mkdir(parents=True)
    host.write("/etc/containers/registries.d/tests.yaml",
               f"docker:\n  images.example.com:\n    sigstore: file://{tmp_path}/signatures\n")
    assert_refused(host, f"{NAME}:1", "signature was required")

    run(["skopeo", "standalone-sign", layout.path(digest), f"{NAME}:1", "publisher", "--output",
         signatures / "signature-1"], env=keys, check=True)
    add(host, "tiny", f"--image={NAME}:1")

    assert record("tiny")["version"] == digest


def test_setuid_bits_and_devices_are_dropped(host, layout):
    layout.add("1", [static_server(), member("su", "x", mode=0o6755),
                     member("shut", mode=0, kind=tarfile.DIRTYPE), member("shut/file", "y", mode=0),
                     member("shared", mode=0o3777, kind=tarfile.DIRTYPE),
                     member("disk", kind=tarfile.BLKTYPE), member("pipe", kind=tarfile.FIFOTYPE),
                     member("again", kind=tarfile.LNKTYPE, target="server")], Cmd=["/again"])

    add(host, "tiny", f"--image={layout.folder}", umask=0o077)

    for path in (paths.PLUGINS / "tiny/rootfs").rglob("*"):
        status = path.lstat()
        assert stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode), path
        assert (status.st_uid, status.st_gid, status.st_mode & 0o7022) == (0, 0, 0), path
    assert [describe("tiny", path)["file"] for path in ("/su", "/shut/file")] == ["x", "y"]


def test_no_path_or_link_in_a_layer_leads_out_of_the_tree(host, layout):
    outside = host.folder(mode=0o777)
    host.write(outside / "file", "the host's", mode=0o666)
    layout.add("1", [static_server(), symlink("out", outside), symlink("peek", outside / "file"),
                     symlink("tmp", outside), symlink("etc", outside), symlink("proc", outside)],
               [member("out/planted", "x"), member(f"../../../../../..{outside}/climbed", "x"),
                member("out/.wh.file")], Cmd=["/server"], WorkingDir="/out/made")

    add(host, "tiny", f"--image={layout.folder}")

    assert os.listdir(outside) == ["file"]
    assert describe("tiny", "/peek")["file"] is None
    assert describe("tiny", "/tmp/file")["file"] is None


def test_a_hard_link_to_a_hosts_file_is_refused(host, layout):
    outside = host.write(host.folder() / "file", "the host's", mode=0o666)
    layout.add("1", [member("link", kind=tarfile.LNKTYPE, target=f"../../../../..{outside}")],
               Cmd=["/link"])

    assert_refused(host, layout.folder, "unpacking the image failed")
    assert outside.stat().st_nlink == 1


def test_a_link_in_an_image_does_not_redirect_a_grant(host, layout):
    granted = host.folder()
    host.write(granted / "passwd", "the grant's")
    layout.add("1", [static_server(), symlink("data", "/etc"), symlink("app/data", "/etc")],
               Cmd=["/server"])

    add(host, "tiny", f"--image={layout.folder}", f"--read={granted}:/data",
        f"--read={granted}:/app/data")

    assert describe("tiny", "/data/passwd")["file"] == "the grant's"
    assert describe("tiny", "/app/data/passwd")["file"] == "the grant's"
    assert "mcp-disconnected" in describe("tiny", "/etc/passwd")["file"]


def test_an_image_without_a_program_and_an_engines_image_get_a_cure(host, layout):
    layout.add("1", [member("file")])

    assert_refused(host, layout.folder, "--entry")
    assert_refused(host, "docker-daemon:tiny:latest", "docker save")
