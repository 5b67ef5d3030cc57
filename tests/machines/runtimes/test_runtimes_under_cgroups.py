"""Each runtime starts on Linux 6.1, in a cgroup with the default limits, and sizes itself by them.

The guest's clock counts instructions, so no limit on time or CPU is raised for the emulator. Bun
and numpy need a newer processor than the other guests have.
"""

import platform
import shlex

import pytest
from confinement.hostile import PRODUCTS
from guest.jail import AS_CALLER, CGROUPS
from guest.machine import boot
from support import BUILD, launcher, paths, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest is x86-64")

MIB = 1 << 20
COMPILED = "/opt/test-compiled"
SITE = "www.example.com"
NODE_HEAP = "node -p 'v8.getHeapStatistics().heap_size_limit'"

# Each prints the most memory that it would use.
HEAPS = {
    "system-node": NODE_HEAP,
    "nodejs-22": NODE_HEAP,
    "nodejs-24": NODE_HEAP,
    "nodejs-26": NODE_HEAP,
    "deno-2": "env NO_COLOR=1 deno eval 'import v8 from \"node:v8\"; "
              "console.log(v8.getHeapStatistics().heap_size_limit)'",
    "java": f"java -cp {COMPILED} Heap",
    "dotnet-sdk-10": f"${{PATH%%/bin:*}}/lib/dotnet/dotnet {COMPILED}/heap.dll",
}
GREETINGS = {
    "bun-1": "bun -e 'console.log(await new Response(\"hello\").text())'",
    "numpy-2": "python -c 'import numpy; "
               "print((numpy.ones((99, 99)) @ numpy.ones((99, 99))).all() and \"hello\")'",
    "go": f"{COMPILED}/threads-go",
}


def compile_programs(host, runtimes):
    """On the host, since a compiler would take the emulator minutes."""
    folder = host.folder(COMPILED)
    host.copy(PRODUCTS / "threads-go", folder / "threads-go")
    host.write(folder / "Heap.java", "class Heap { public static void main(String[] a) "
                                     "{ System.out.println(Runtime.getRuntime().maxMemory()); } }")
    run(["javac", folder / "Heap.java"], check=True)
    host.write(folder / "heap.cs",
               "System.Console.WriteLine(System.GC.GetGCMemoryInfo().TotalAvailableMemoryBytes);")
    host.write(folder / "heap.runtimeconfig.json", """{"runtimeOptions": {"framework":
        {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}""")
    root = runtimes / "dotnet-sdk-10/lib/dotnet"
    shared = next(root.glob("shared/Microsoft.NETCore.App/*"))
    run([root / "dotnet", next(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "heap.cs",
         *(f"-r:{shared}/System.{name}.dll" for name in ("Private.CoreLib", "Runtime", "Console"))],
        cwd=folder, check=True)
    (folder / "heap.exe").rename(folder / "heap.dll")


@pytest.fixture(scope="module")
def jailed(module_host, runtimes):
    compile_programs(module_host, runtimes)
    name = module_host.shell_plugin("")
    manifest = paths.MANIFESTS / f"{name}.ini"
    head = f"{manifest.read_text()}[read]\nruntimes = {runtimes}\ncompiled = {COMPILED}\n"
    with boot(BUILD, memory_mib=2048, counted=True, processor="Haswell") as guest:
        guest.check(f"""
            switchboard firewall apply; echo 127.0.0.1 {SITE} >>/etc/hosts
            echo '<p>hello' >/run/index.html; busybox httpd -p 127.0.0.1:80 -h /run >&2""", 600)

        def launch(runtime, script, profile="disconnected", rest=""):
            guest.write(manifest, head + rest)
            guest.write(paths.PLUGINS / name / "main",
                        f"PATH='{runtimes}/{runtime}/bin':$PATH\nexec {script}")
            done = guest.run(shlex.join([*AS_CALLER, *launcher(profile, name)]), 800)
            assert guest.check(f"cat {CGROUPS}/*-{name}/memory.max") == f"{512 * MIB}\n"
            return done

        yield launch


@pytest.mark.parametrize("runtime", HEAPS)
def test_a_runtime_sizes_its_heap_by_the_cgroups_limit(jailed, runtime):
    done = jailed(runtime, HEAPS[runtime])
    assert done.returncode == 0 and "launcher" not in done.stderr, done.stderr
    assert 256 * MIB < int(done.stdout) < 600 * MIB


@pytest.mark.parametrize("runtime", GREETINGS)
def test_a_runtime_works_in_a_cgroup(jailed, runtime):
    done = jailed(runtime, GREETINGS[runtime])
    assert (done.returncode, done.stdout, done.stderr) == (0, "hello\n", "")


def test_the_cgroup_kills_a_hog_that_reserves_more_than_it_may_touch(jailed):
    done = jailed("nodejs-26", "node -e 'for (k = []; ; ) k.push(Buffer.alloc(1 << 24, 1))'")
    assert done.returncode == 137 and "memory limit" in done.stderr


def test_only_with_a_network_of_its_own_has_a_plugin_the_sockets_that_browsers_need(jailed):
    script = """/usr/bin/python3 -Sc 'from _socket import *
for family, address in (AF_UNIX, "/tmp/a"), (AF_UNIX, "\\0a"), (AF_INET, ("127.0.0.1", 9222)):
    listener = socket(family); listener.bind(address); listener.listen()
    socket(family).connect(address)'"""
    done = jailed("system", script, "local", "[egress]\nhosts = *")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Errno" in jailed("system", script, "local").stderr


@pytest.mark.timeout(900)
def test_chromium_renders_a_page_through_the_proxy(jailed):
    done = jailed("system", "chromium --headless --no-sandbox --disable-gpu --no-first-run "
                  "--disable-background-networking --disable-component-update --disable-sync "
                  f"--user-data-dir=/tmp/profile --dump-dom http://{SITE}/",
                  "local", "[egress]\nhosts = *")
    assert "<p>hello" in done.stdout, done.stderr
