"""A command's memory where there is no cgroup, and what runtimes are told of the limits."""

import json
import textwrap

import pytest
from support import launch
from support.jails import output

LIMIT = "[limits]\nmemory = 96M"
TOUCH = """
import ctypes, mmap, os, threading, time
def touch(mib, flags=mmap.MAP_PRIVATE):
    memory = mmap.mmap(-1, mib << 20, flags)
    for at in range(0, mib << 20, 4096):
        memory[at] = 1
    return memory
"""
HOGS = {
    "private": "kept = touch(160); time.sleep(WAIT)",
    "shared": "kept = touch(160, mmap.MAP_SHARED); time.sleep(WAIT)",
    "children": "os.fork(); os.fork(); kept = touch(40); time.sleep(WAIT)",
    "undumpable": "ctypes.CDLL(None).prctl(4, 0); kept = touch(160); time.sleep(WAIT)",
    "without-a-first-thread": """
        def hog():
            time.sleep(0.1); kept = touch(160); time.sleep(WAIT); os._exit(0)
        threading.Thread(target=hog).start()
        ctypes.CDLL(None).pthread_exit(None)""",
}


@pytest.mark.parametrize("hog", HOGS)
def test_a_command_that_touches_more_than_its_memory_is_killed(host, hog):
    script = TOUCH + textwrap.dedent(HOGS[hog])
    done = launch("disconnected", host.python_plugin(script.replace("WAIT", "30"), LIMIT))
    assert done.returncode == 137 and "memory limit" in done.stderr
    output(launch("disconnected", host.python_plugin(script.replace("WAIT", "0.1"))))


def test_memory_that_is_reserved_or_shared_by_a_fork_is_not_counted_against_it(host):
    script = TOUCH + textwrap.dedent("""
        reserved = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE | 0x4000)
        kept = touch(50)
        os.fork(); os.fork()
        time.sleep(1)""")
    output(launch("disconnected", host.python_plugin(script, LIMIT)))


def node_heap_mib(host, manifest):
    script = "exec node -p 'v8.getHeapStatistics().heap_size_limit >> 20'"
    return int(output(launch("disconnected", host.shell_plugin(script, manifest))))


def test_node_sizes_its_heap_by_the_limit_unless_told_otherwise(host):
    assert 256 < node_heap_mib(host, "") < 512
    larger = "[limits]\nmemory = 1G\n[env]\nNODE_OPTIONS = --no-warnings"
    assert 512 < node_heap_mib(host, larger) < 1024
    assert node_heap_mib(host, "[env]\nNODE_OPTIONS = --max-old-space-size=64") < 128


def test_the_administrators_own_setting_wins_in_any_letter_case(host):
    name = host.python_plugin("import json, os; print(json.dumps(dict(os.environ)))",
                              "[env]\nDOTNET_GCHeapHardLimit = 0x100\nGOMAXPROCS = 9\n"
                              "[limits]\ncpu = 2.5")
    found = json.loads(output(launch("disconnected", name)))
    assert (found["DOTNET_GCHeapHardLimit"], found["GOMAXPROCS"], found["OMP_NUM_THREADS"]) == (
        "0x100", "9", "3")
