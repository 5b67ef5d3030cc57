"""`command`, `directory`, `workdir` and `rootfs`."""

import os
import shutil

import pytest
from support import CALLER, compile_c, launch, paths
from support.jails import output, refusal

SHOW = r"""
    #include <dirent.h>
    #include <stdio.h>
    #include <sys/prctl.h>
    int main(int count, char **paths) {
        printf("filter %d\n", prctl(PR_GET_SECCOMP));
        for (int i = 1; i < count; i++) {
            char text[99] = "absent";
            FILE *file = fopen(paths[i], "r");
            if (file) fscanf(file, "%98[^:\n]", text);
            printf("%s\n", text);
        }
    }"""


def command(host, line, more=""):
    host.manifest("server", f"[plugin]\nprofiles = local\ncommand = {line}\n{more}")
    return launch("local", "server")


@pytest.mark.parametrize("line, printed", [
    ("""/usr/bin/printf [%s] "two words" 'it "is"' --a="b c" "" é""",
     '[two words][it "is"][--a=b c][][é]'),
    ("/usr/bin/printf [%s] $HOME `id` * a;b a|b >c \\ ~", "[$HOME][`id`][*][a;b][a|b][>c][\\][~]"),
    ('"/usr/bin/printf" [%s] "a ; b" "c"  ; a comment', "[a ; b][c]"),
    ('"/usr/bin/printf [%s] whole value"', "[whole][value]"),
    ("printf\t[%s]\t--help", "[--help]"),
])
def test_a_command_gets_its_words_with_no_shell_between(host, line, printed):
    assert output(command(host, line)) == printed


def test_a_directory_is_read_only_at_app(host):
    folder = host.write(host.folder() / "my server", "#!/bin/sh\npwd; touch new\n", 0o755).parent
    done = command(host, '"/app/my server"', f"directory = {folder}\nworkdir = /app")
    assert done.stdout == "/app\n" and "Read-only file system" in done.stderr


@pytest.mark.parametrize("content, mode, cause", [
    (None, 0, "correct 'command'"), ("#!/bin/sh\n", 0o644, "execute bit"),
    ("echo a shell ran\n", 0o755, "#! line"), ("#!/opt/absent/python\n", 0o755, "interpreter"),
])
def test_a_command_that_cannot_be_executed_gives_126(host, content, mode, cause):
    folder = host.folder(paths.PLUGINS / "server")
    if content:
        host.write(folder / "run", content, mode)
    assert cause in refusal(command(host, "/app/run"), 126)


def test_a_missing_directory_gives_127(host):
    assert "/srv/absent" in refusal(command(host, "true", "directory = /srv/absent"), 127)


def test_a_program_or_script_that_another_user_can_change_is_refused(host):
    script = host.write(paths.PLUGINS / "server/lib/main", "true", owner=CALLER)
    assert str(script) in refusal(command(host, "/bin/sh /app/lib/main"))
    assert str(script) in refusal(command(host, "/bin/sh main", "workdir = /app/lib"))
    program = host.write("/usr/bin/loose", "#!/bin/sh\n", 0o777)
    assert str(program) in refusal(command(host, "/bin/loose"))
    shutil.chown(script.parent.parent, CALLER)
    assert "/opt/plugins/server;" in refusal(command(host, "true"))


@pytest.mark.parametrize("key", ["directory", "rootfs"])
def test_a_plugins_folder_cannot_show_the_policy(host, key):
    assert "would show /etc/mcp-switchboard" in refusal(command(host, "true", f"{key} = /etc"))


@pytest.fixture
def image(host):
    """An image with no C library."""
    root = host.folder()
    compile_c(SHOW, host.folder(root / "bin") / "show", ["-static"], shared=False)
    return root


def test_an_image_takes_the_place_of_the_hosts_system(host, image):
    for name in ("etc/passwd", "etc/own", "app/own", "proc/own", "tmp/own", "dev/own", "sys/own"):
        host.write(image / name, "image's\n")
    files = "/etc/own /app/own /etc/passwd /proc/self/status /usr/bin/env /proc/own /tmp/own " \
            "/dev/own /sys/own"
    assert output(command(host, f"show {files}", f"rootfs = {image}")).splitlines() == [
        "filter 2", "image's", "image's", "mcp-local", "Name", *["absent"] * 5]


def test_an_images_links_redirect_no_mount(host, image):
    outside = host.write(host.folder(owner="mcp-local") / "prize", "prize").parent
    grant = host.write(host.folder() / "file", "granted").parent
    host.write(image / "var/own", "image's")
    for name in ("etc", "tmp", "proc", "dev", "state", "data", "out", "var/run"):
        (image / name).symlink_to(outside)
    os.mknod(image / "device", 0o20666, os.makedev(1, 5))
    files = "/out/prize /etc/prize /device /data/file /var/run/x/file /var/own"
    grants = f"[read]\na = {grant}:/data\nb = {grant}:/var/run/x"
    done = command(host, f"/bin/show {files}", f"rootfs = {image}\nstate = yes\n{grants}")
    assert output(done).split("\n")[1:-1] == [*["absent"] * 3, "granted", "granted", "image's"]
    assert [path.name for path in outside.iterdir()] == ["prize"]


def test_an_images_preload_runs_only_under_the_filter(host, image):
    libraries = host.folder(image / "lib")
    program = compile_c("int main(void) {}", image / "bin/dynamic",
                        ["-Wl,--dynamic-linker=/lib/ld.so"], shared=False)
    mapped = {line.split()[-1] for line in open("/proc/self/maps")}
    shutil.copy(next(path for path in mapped if "/ld-" in path), libraries / "ld.so")
    shutil.copy(next(path for path in mapped if "/libc.so" in path), libraries)
    compile_c('#include <stdio.h>\n#include <sys/prctl.h>\n'
              '__attribute__((constructor)) void early(void)'
              '{ printf("filter %d\\n", prctl(PR_GET_SECCOMP)); }', libraries / "early.so")
    host.write(image / "etc/ld.so.preload", "/lib/early.so\n")
    assert output(command(host, f"/bin/{program.name}", f"rootfs = {image}")) == "filter 2\n"
