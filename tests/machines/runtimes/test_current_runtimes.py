"""Current runtimes start under the default limits, size themselves by them, and are bound."""

from pathlib import Path

import pytest
from support import launch, run

MIB = 1 << 20
HOG = "const kept = []; for (;;) kept.push(Buffer.alloc(1 << 24, 1))"
NODES = ["nodejs-22", "nodejs-24", "nodejs-26"]


def jailed(host, prefix, script):
    name = host.shell_plugin(f"PATH={prefix}/bin:$PATH\n{script}", f"[read]\nruntime = {prefix}")
    return launch("disconnected", name, timeout=200)


def number(done):
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("node", NODES)
def test_node_starts_workers_and_sizes_its_heap_by_the_limit(host, runtimes, node):
    worker = "new worker_threads.Worker(`require(\"v8\")`, {eval: true})"
    script = f"node -p '{worker}, {worker}, v8.getHeapStatistics().heap_size_limit'"
    assert 256 * MIB < number(jailed(host, runtimes / node, script)) < 600 * MIB


def test_deno_sizes_its_heap_by_the_limit(host, runtimes):
    script = ("NO_COLOR=1 deno eval 'import v8 from \"node:v8\"; "
              "console.log(v8.getHeapStatistics().heap_size_limit)'")
    assert 256 * MIB < number(jailed(host, runtimes / "deno-2", script)) < 600 * MIB


def test_bun_collects_its_garbage_within_the_limit(host, runtimes):
    script = ("bun -e 'let sum = 0; for (let i = 0; i < 300; i++) "
              "sum += new Array(1 << 20).fill(i).length; console.log(String(sum >> 20))'")
    assert number(jailed(host, runtimes / "bun-1", script)) == 300


@pytest.mark.parametrize("runtime, command", [("nodejs-26", "node"), ("bun-1", "bun")])
def test_a_hog_is_killed_at_the_limit(host, runtimes, runtime, command):
    done = jailed(host, runtimes / runtime, f"exec {command} -e '{HOG}'")
    assert done.returncode == 137 and "memory limit" in done.stderr


def test_numpy_starts_few_threads_on_many_cores(host, runtimes):
    library = host.folder() / "cores.so"
    run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("many_cores.c"),
         "-D_GNU_SOURCE"], check=True)
    host.copy(library, "/usr/lib/many-cores.so")
    script = ("LD_PRELOAD=/usr/lib/many-cores.so python -c 'import numpy, os; "
              "numpy.ones((300, 300)) @ numpy.ones((300, 300)); "
              "print(len(os.listdir(\"/proc/self/task\")))'")
    assert number(jailed(host, runtimes / "numpy-2", script)) == 2
    assert number(jailed(host, runtimes / "numpy-2", f"unset OMP_NUM_THREADS; {script}")) > 32


def test_java_sizes_its_heap_by_the_limit(host):
    source = ("class Heap { public static void main(String[] a) "
              "{ System.out.println(Runtime.getRuntime().maxMemory()); } }")
    name = host.shell_plugin(f"echo '{source}' >/tmp/Heap.java; java /tmp/Heap.java")
    assert 256 * MIB < number(launch("disconnected", name, timeout=200)) < 512 * MIB


def test_dotnet_compiles_and_sizes_its_heap_by_the_limit(host, runtimes):
    script = """
        cd /tmp; root=${PATH%%/bin:*}/lib/dotnet
        shared=$(echo $root/shared/Microsoft.NETCore.App/*)
        echo 'System.Console.WriteLine(System.GC.GetGCMemoryInfo().TotalAvailableMemoryBytes);' \\
            >a.cs
        echo '{"runtimeOptions": {"framework":
            {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}' >a.runtimeconfig.json
        $root/dotnet $root/sdk/*/Roslyn/bincore/csc.dll -nologo -out:a.dll a.cs \\
            -r:$shared/System.Private.CoreLib.dll -r:$shared/System.Runtime.dll \\
            -r:$shared/System.Console.dll && $root/dotnet a.dll"""
    assert 256 * MIB < number(jailed(host, runtimes / "dotnet-sdk-10", script)) < 512 * MIB


def test_chromium_renders_a_page_under_the_default_limits(host):
    name = host.shell_plugin(
        "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run "
        "--disable-background-networking --disable-component-update --disable-sync "
        "--user-data-dir=/tmp/profile --dump-dom 'data:text/html,<p>hi'")
    assert "<p>hi" in launch("disconnected", name, timeout=200).stdout
