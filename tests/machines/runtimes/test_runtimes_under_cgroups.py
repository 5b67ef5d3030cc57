"""Runtimes start on Linux 6.1, in a cgroup with the default limits, and size themselves by them.

The guest's clock counts instructions, so no limit on time or CPU is raised for the emulator.
numpy needs a newer processor than the other guests have.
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
NODE_HEAP = "node -p 'v8.getHeapStatistics().heap_size_limit'"

# Each prints the most memory that it would use.
HEAPS = {
    "nodejs-22": NODE_HEAP,
    "nodejs-24": NODE_HEAP,
    "nodejs-26": NODE_HEAP,
    "java": f"java -cp {COMPILED} Heap",
    "dotnet-sdk-10": f"${{PATH%%/bin:*}}/lib/dotnet/dotnet {COMPILED}/heap.dll",
}
GREETINGS = {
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
    name = module_host.shell_plugin(
        "", f"[read]\nruntimes = {runtimes}\ncompiled = {COMPILED}", profiles="disconnected")
    with boot(BUILD, memory_mib=2048, counted=True, processor="Nehalem") as guest:
        guest.check("switchboard firewall apply")

        def launch(runtime, script):
            guest.write(paths.PLUGINS / name / "main",
                        f"PATH='{runtimes}/{runtime}/bin':$PATH\nexec {script}")
            done = guest.run(shlex.join([*AS_CALLER, *launcher("disconnected", name)]), 280)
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
