"""What could never start on this machine is refused when it is added."""

import pytest
from artifacts import Layout, static_server
from published import PROFILE, add, snapshot
from support import launch
from support.host import compile_c

PLUGIN = '#include <stdio.h>\nint answer(void); void mcp_main(void) { printf("%d", answer()); }'


@pytest.mark.parametrize("platform, shown", [
    ({"architecture": "s390x"}, "linux/s390x"), ({"os": "windows"}, "windows/")])
def test_an_image_for_another_platform_is_refused(host, platform, shown):
    layout = Layout(host.folder() / "layout")
    layout.add("1", [static_server()], platform=platform, Entrypoint=["/server"])
    before = snapshot()

    done = add(host, "tiny", f"--image=oci:{layout.folder}:1", check=False)

    assert done.returncode == 1 and f"the image is for {shown}" in done.stderr
    assert snapshot() == before


@pytest.fixture(scope="module")
def libraries(module_host):
    """libanswer.so, which needs libdeep.so beside it."""
    folder = module_host.folder()
    compile_c("int deep(void) { return 42; }", folder / "libdeep.so")
    compile_c("int deep(void); int answer(void) { return deep(); }", folder / "libanswer.so",
              [f"-L{folder}", "-ldeep", "-Wl,-rpath,$ORIGIN"])
    return folder


def plugin_in(folder, libraries, run_path):
    return compile_c(PLUGIN, folder / "plugin.so",
                     [f"-L{libraries}", "-lanswer", f"-Wl,-rpath,{run_path}"])


def test_a_folder_must_hold_what_its_library_needs_and_what_that_needs(host, libraries):
    folder = host.folder()
    plugin_in(folder, libraries, "$ORIGIN/lib")
    host.folder(folder / "lib")

    for missing in "libanswer.so", "libdeep.so":
        done = add(host, "needy", folder, check=False)
        assert done.returncode == 1 and f"needs {missing}, which its jail" in done.stderr
        host.copy(libraries / missing, folder / "lib" / missing)
    add(host, "needy", folder)

    assert launch(PROFILE, "needy").stdout == "42"


def test_a_library_of_the_host_counts_only_where_the_jail_has_it(host, libraries):
    plugin = plugin_in(host.folder(), libraries, libraries)

    refused = add(host, "needy", plugin, check=False)
    add(host, "needy", plugin, f"--read={libraries}")

    assert "needs libanswer.so" in refused.stderr
    assert launch(PROFILE, "needy").stdout == "42"
