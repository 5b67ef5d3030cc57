"""Exit codes, signals, time limits, and that nothing stays behind."""

import os
import random
import signal
import subprocess
import time

import pytest
from support import CALLER, launch, launcher, run, spawn, wait_until
from support.jails import family, output, processes_of, refusal
from support.process import stop

USER = "mcp-disconnected"
PRELUDE = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "unistd"))
UP = 'write(1, "up\\n", 3);'


def plugin(host, body, before=""):
    return host.c_plugin(f"{PRELUDE}{before}\nvoid mcp_main(void) {{ {body} }}")


@pytest.fixture(scope="module")
def deaf(module_host):
    """Ignores every signal and the end of its input, and so does a child in another session."""
    return plugin(module_host, "for (int n = 1; n < 32; n++) signal(n, SIG_IGN);"
                               f"if (fork()) {UP} else setsid(); for (;;) pause();")


@pytest.fixture(scope="module")
def polite(module_host):
    """Answers a signal by printing its number and exiting with 42."""
    return plugin(module_host,
                  f"for (int n = 1; n < 32; n++) signal(n, bye); {UP} for (;;) pause();",
                  'static void bye(int n) { dprintf(1, "%d\\n", n); _exit(42); }')


def running(host, name):
    started = host.spawn(launcher("disconnected", name), user=CALLER)
    assert started.stdout.readline() == "up\n"
    return started


def signal_as_caller(started, number):
    run(["sh", "-c", f"kill -{int(number)} {started.pid}"], user=CALLER, check=True)


def assert_nothing_stays():
    wait_until(lambda: not processes_of(USER), "the jail's processes to end", timeout=10)


@pytest.mark.parametrize("code", [0, 1, 42, 255])
def test_an_exit_code_passes_through_without_comment(host, code):
    done = launch("disconnected", host.shell_plugin(f"exit {code}"))
    assert (done.returncode, done.stderr) == (code, "")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL, signal.SIGTERM])
def test_a_fatal_signal_gives_128_and_its_number(host, number):
    line = refusal(launch("disconnected", plugin(host, f"raise({int(number)});")), 128 + number)
    assert f"signal {int(number)}" in line and "memory" not in line


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"])
def test_the_callers_signal_reaches_the_plugins_handler(host, polite, name):
    number = signal.Signals[f"SIG{name}"]
    started = running(host, polite)
    signal_as_caller(started, number)
    assert started.communicate(timeout=30) == (f"{int(number)}\n", "")
    assert started.returncode == 42


def test_a_plugin_that_dies_of_the_callers_term_gives_143(host):
    started = running(host, plugin(host, f"{UP} pause();"))
    signal_as_caller(started, signal.SIGTERM)
    assert started.wait(30) == 143 and started.stderr.read() == ""


def test_a_deaf_plugin_is_killed_within_five_seconds(host, deaf):
    started = running(host, deaf)
    signal_as_caller(started, signal.SIGTERM)
    assert started.wait(5) == 137
    assert "ignored signal 15" in started.stderr.read()
    assert processes_of(USER) == []


def test_the_plugins_children_end_with_it(host):
    output(launch("disconnected", plugin(host, "if (!fork()) { setsid(); pause(); }")))
    assert processes_of(USER) == []


def test_orphans_in_the_jail_are_reaped(host):
    name = host.shell_plugin("""
        sh -c 'sleep 0.05 & echo $!' >/tmp/orphan
        while [ -e /proc/$(cat /tmp/orphan) ]; do sleep 0.01; done
        echo reaped""")
    assert output(launch("disconnected", name)) == "reaped\n"


def test_the_caller_sees_the_end_of_output_while_the_plugin_lives(host):
    started = running(host, plugin(host, f"{UP} close(1); pause();"))
    assert started.stdout.read() == "" and started.poll() is None


@pytest.mark.parametrize("victim", range(3), ids=["supervisor", "bwrap", "loader"])
def test_nothing_stays_when_one_of_our_processes_is_killed(host, deaf, victim):
    started = running(host, deaf)
    os.kill(list(family(started.pid))[victim], signal.SIGKILL)
    assert started.wait(30) == (-9 if victim == 0 else 137)
    assert_nothing_stays()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_stays_after_a_signal_at_a_random_moment_of_start_up(host, deaf, number):
    name = deaf if number == signal.SIGKILL else plugin(host, f"{UP} pause();")
    began = time.monotonic()
    stop(running(host, name))
    span = time.monotonic() - began
    generator = random.Random(int(number))
    for _ in range(150):
        started = spawn(launcher("disconnected", name), user=CALLER)
        time.sleep(generator.uniform(0, span))
        started.send_signal(number)
        assert started.wait(30) in (-number, 128 + number), started.stderr.read()
        stop(started)
    assert_nothing_stays()


def test_nothing_stays_when_the_caller_dies(host, deaf):
    caller = host.spawn(["sh", "-c", '"$@"; :', "sh", *launcher("disconnected", deaf)], user=CALLER)
    assert caller.stdout.readline() == "up\n"
    caller.kill()
    assert_nothing_stays()


def test_nothing_starts_for_a_caller_that_is_already_gone(deaf):
    reader, writer = os.pipe()
    os.close(reader)
    done = launch("disconnected", deaf, stdout=writer)
    os.close(writer)
    assert done.returncode == 125 and "the caller has ended" in done.stderr
    assert processes_of(USER) == []


def test_the_jail_outlives_the_thread_that_started_it(host):
    script = f"""if True:
        import subprocess, threading, time
        def start():
            global child
            child = subprocess.Popen({launcher("disconnected", host.shell_plugin("echo up; cat"))},
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            child.stdout.readline()
        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
        time.sleep(0.3)
        print(child.communicate(b"still here")[0].decode(), child.returncode)
        """
    assert run(["/usr/bin/python3", "-c", script], user=CALLER).stdout == "still here 0\n"


def test_a_constructor_that_hangs_meets_the_start_up_limit(host):
    name = plugin(host, "", "__attribute__((constructor)) void early(void) { pause(); }")
    host.manifest(name, "[plugin]\nprofiles = disconnected\n[limits]\nstartup = 300ms\n")
    assert "start-up limit of 0.3 s" in refusal(launch("disconnected", name), 124)
    assert processes_of(USER) == []


def test_the_start_up_limit_ends_when_the_plugin_is_entered(host):
    name = host.shell_plugin("sleep 2.2; echo done", "[limits]\nstartup = 2s")
    assert output(launch("disconnected", name)) == "done\n"


def test_the_lifetime_limit_asks_first_and_gives_124(host, polite):
    host.manifest(polite, "[plugin]\nprofiles = disconnected\n[limits]\nlifetime = 1.5s\n")
    done = launch("disconnected", polite)
    assert (done.returncode, done.stdout) == (124, "up\n15\n")
    assert "lifetime limit of 1.5 s" in done.stderr


@pytest.mark.parametrize("flags", [0, os.O_NONBLOCK], ids=["blocking", "not blocking"])
def test_a_full_stderr_does_not_hold_the_launcher(host, flags):
    name = plugin(host, f'fcntl(2, F_SETFL, {flags}); alarm(1); for (;;) write(2, "full", 4);',
                  "#include <fcntl.h>")
    started = host.spawn(launcher("disconnected", name), user=CALLER, stdout=subprocess.DEVNULL)
    assert started.wait(30) == 128 + signal.SIGALRM
