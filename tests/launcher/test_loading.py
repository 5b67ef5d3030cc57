"""How the loader takes a library."""

import hashlib

import pytest
from support import compile_c, launch, paths, switchboard
from support.jails import output, refusal

HELLO = '#include <stdio.h>\nvoid mcp_main(void) { printf("hello"); }'


def test_returning_from_mcp_main_flushes_and_exits_with_0(host):
    assert output(launch("disconnected", host.c_plugin(HELLO))) == "hello"


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\n" * 20, b"\x7fELF" + bytes(200)])
def test_a_file_that_is_no_library_gives_126(host, content):
    host.write(paths.PLUGINS / "junk.so", content)
    assert "not a shared library" in refusal(launch("disconnected", "junk"), 126)


def test_a_library_without_the_symbol_gives_126(host):
    name = host.c_plugin("void main_mcp(void) {}")
    assert "lacks the symbol mcp_main" in refusal(launch("disconnected", name), 126)


def test_a_library_that_needs_a_missing_one_gives_126(host):
    folder = host.folder()
    compile_c("void help(void) {}", folder / "libvanished.so")
    name = host.c_plugin("void help(void); void mcp_main(void) { help(); }",
                         flags=[f"-L{folder}", "-lvanished"])
    line = refusal(launch("disconnected", name), 126)
    assert "library that is missing" in line and "libvanished.so" in line


def test_an_undefined_symbol_is_found_before_the_plugin_starts(host):
    name = host.c_plugin("void help(void); void mcp_main(void) { help(); }")
    assert "undefined symbol: help" in refusal(launch("disconnected", name), 126)


def test_a_library_that_the_profiles_user_cannot_read_gets_the_cure(host):
    name = host.c_plugin(HELLO)
    (paths.PLUGINS / f"{name}.so").chmod(0o700)
    assert f"chmod -R a+rX /opt/plugins/{name}.so" in refusal(launch("disconnected", name))


def test_a_manifest_may_name_the_library(host):
    library = compile_c(HELLO, host.folder() / "élan vital.so")
    host.manifest("named", f"[plugin]\nprofiles = local\nlibrary = {library}\n")
    assert output(launch("local", "named")) == "hello"


def test_check_warns_of_a_library_that_also_runs_bare(host):
    host.c_plugin(HELLO, "ledger-v2")
    host.manifest("ledger", "[plugin]\nprofiles = local\nlibrary = /opt/plugins/ledger-v2.so\n")
    warning = "also runs as the bare plugin 'ledger-v2'"
    assert warning in switchboard("check").stdout
    host.manifest("ledger-v2", "[plugin]\nprofiles = local\n")
    assert warning not in switchboard("check").stdout


def test_a_folder_plugin_brings_its_own_libraries(host):
    folder = host.folder(paths.PLUGINS / "bundle")
    compile_c('const char *word(void) { return "mine"; }', folder / "libword.so")
    compile_c("#include <stdio.h>\nconst char *word(void); void mcp_main(void) { puts(word()); }",
              folder / "plugin.so", [f"-L{folder}", "-lword", "-Wl,-rpath,$ORIGIN"])
    assert output(launch("disconnected", "bundle")) == "mine\n"


def test_a_library_may_stand_beside_a_directory(host):
    data = host.write(host.folder() / "data", "beside").parent
    name = host.c_plugin('#include <stdlib.h>\nvoid mcp_main(void) { system("cat /app/data"); }')
    host.manifest(name, f"[plugin]\nprofiles = local\ndirectory = {data}\n")
    assert output(launch("local", name)) == "beside"


def test_a_pinned_library_runs_only_while_it_is_the_same(host):
    name = host.c_plugin('#include <stdio.h>\nvoid mcp_main(void) {}\n'
                         '__attribute__((constructor)) void early(void) { puts("ran"); }')
    library = paths.PLUGINS / f"{name}.so"
    digest = hashlib.sha256(library.read_bytes()).hexdigest()
    host.manifest(name, f"[plugin]\nprofiles = local\nsha256 = {digest.upper()}\n")
    assert output(launch("local", name)) == "ran\n"
    library.write_bytes(library.read_bytes() + b"\0")
    assert hashlib.sha256(library.read_bytes()).hexdigest() in refusal(launch("local", name), 126)


def test_a_constructor_finds_no_channel_to_forge_a_report_on(host):
    name = host.c_plugin(r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) void early(void) {
            for (int descriptor = 3; descriptor < 1024; descriptor++)
                if (dprintf(descriptor, "@f125 forged\n") > 0)
                    printf("wrote to %d\n", descriptor);
            if (open("/proc/1/fd/2", O_PATH) >= 0 || open("/proc/1/mem", O_RDONLY) >= 0)
                puts("reached the loader");
        }
        void mcp_main(void) { exit(7); }""")
    done = launch("disconnected", name)
    assert (done.returncode, done.stdout, done.stderr) == (7, "", "")
