"""plugin add --npm with each of npm 10, 11 and 12, beside Node 24."""

import json

import pytest
from artifacts import npm_package
from published import add, describe, npm_registry
from real_packages import LOCKED, from_conda, tarball
from support import network, paths, run

SCRIPT = {"postinstall": 'echo "ran $WORD" >ran'}
ADDON = {"binding.gyp": json.dumps({"targets": [{"target_name": "it", "sources": ["it.c"]}]}),
         "it.c": "#include <node_api.h>\nNAPI_MODULE_INIT() { return exports; }\n"}


def runtime_with_npm(host, major):
    """Node 24 comes with npm 11, over which another is mounted."""
    prefix = from_conda(host, "node")
    if major != 11:
        folder = host.folder()
        run(["tar", "xzf", tarball(LOCKED[f"node_modules/npm{major}"]), "-C", folder,
             "--no-same-owner", "--strip-components=1"], check=True)
        run(["mount", "--bind", folder, prefix / "lib/node_modules/npm"], check=True)
    version = run([prefix / "bin/node", prefix / "bin/npm", "--version"], check=True).stdout
    assert version.startswith(f"{major}.")
    return f"--runtime={prefix}/bin/node"


@pytest.mark.parametrize("major", [10, 11, 12])
def test_a_tarballs_url_is_installed_and_every_script_runs(host, servers, major):
    registry = npm_registry(host, servers)
    registry.publish(npm_package("needed", scripts=SCRIPT))
    package = npm_package(files=ADDON, scripts=SCRIPT, dependencies={"needed": "1"})[1]
    servers.http("files.example.com", lambda exchange: exchange.reply(package),
                 address=network.OTHER_INTERNET)

    add(host, "tiny", "--npm=http://files.example.com/tiny.tgz", "--script-env=WORD=well",
        runtime_with_npm(host, major))

    for name in "tiny", "needed":
        assert describe("tiny", f"/app/node_modules/{name}/ran")["file"] == "ran well\n"
    assert (paths.PLUGINS / "tiny/app/node_modules/tiny/build/Release/it.node").is_file()


def test_npm_12_skips_no_script_in_silence_under_the_administrators_list(host, servers):
    npm_registry(host, servers).publish(npm_package(scripts=SCRIPT))
    flags = ["--npm=tiny", runtime_with_npm(host, 12)]

    refused = add(host, "tiny", *flags, env={"npm_config_allow_scripts": "other"}, check=False)
    add(host, "tiny", *flags, env={"npm_config_allow_scripts": "tiny"})

    assert refused.returncode == 1 and "running install scripts failed" in refused.stderr
    assert describe("tiny", "/app/node_modules/tiny/ran")["file"] == "ran \n"


@pytest.mark.parametrize("major", [10, 12])
def test_a_young_release_is_held_back(host, servers, major):
    registry = npm_registry(host, servers)
    for version, days in ("1.0.0", 30), ("9.0.0", 20), ("1.1.0", 1):
        registry.publish(npm_package(version=version), days_ago=days)

    said = add(host, "tiny", "--npm=tiny", runtime_with_npm(host, major)).stderr

    assert "tiny@1.0.0, the newest release that is at least 3 days old" in said
