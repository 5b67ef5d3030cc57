"""The system-call filter in a real jail. Each test has its control: a loader without the filter."""

import platform

import pytest
from confinement import hostile
from confinement.hostile import Hostile
from support import Host, launch

X86_64 = platform.machine() == "x86_64"

FATAL = """
    unshare setns mount umount2 pivot_root chroot open_tree move_mount fsopen mount_setattr ptrace
    process_vm_readv process_vm_writev keyctl add_key request_key bpf perf_event_open kexec_load
    init_module finit_module delete_module clone_user clone_mount clone_pid clone_network clone_ipc
    clone_uts clone_cgroup
""".split() + ["x32"] * X86_64
REFUSED = """
    socket_packet socket_vsock socket_crypto socket_smc socket_raw socket_mptcp socket_sctp
    socket_netfilter tcp_upper_layer type_into_terminal type_into_terminal_upper_bit
    paste_into_console setuid_fchmod setgid_fchmod setuid_fchmodat setuid_mknodat setuid_openat
    setuid_unnamed_file line_discipline signal_on_input_fcntl signal_on_input_ioctl
""".split() + ["setuid_chmod", "setuid_creat", "setuid_mknod", "setuid_open"] * X86_64
ABSENT = ["clone3", "openat2", "io_uring_setup", "pidfd_getfd", "sethostname"]


@pytest.fixture(scope="module")
def control(module_host):
    """A jail without the filter. The real loader is back in place once it has started."""
    hostile.install(module_host)
    with Host() as briefly:
        hostile.leave_out(briefly, "seccomp")
        session = module_host.enter_context(Hostile())
        assert session.attempt("prctl_query") == "allowed"
    return session


@pytest.fixture(scope="module")
def jail(control):
    with Hostile() as session:
        yield session


def assert_killed(session, name, place):
    with pytest.raises(AssertionError, match="output ended"):
        session.attempt(name, place=place)
    assert session.close() == 159
    assert len(session.stderr.splitlines()) == 1
    assert "system call" in session.stderr


@pytest.mark.parametrize("name", FATAL)
def test_a_forbidden_call_ends_the_plugin_with_159_and_a_line(control, name):
    with Hostile() as session:
        assert_killed(session, name, "main")
    assert not control.attempt(name, place="child").startswith("SIG")


@pytest.mark.skipif(not X86_64, reason="only x86-64 can make another architecture's call in place")
def test_a_call_of_a_foreign_architecture_kills(jail, control):
    if control.attempt("i386", place="child") != "allowed":
        pytest.skip("this kernel has no 32-bit entry; the guest's has")
    assert jail.attempt("i386", place="child") == "SIGSYS"


def test_a_forbidden_call_in_a_thread_ends_the_whole_plugin(control):
    with Hostile() as session:
        assert_killed(session, "unshare", "thread")
    assert control.attempt("unshare", place="thread") == "allowed"


def test_a_child_inherits_the_filter(jail, control):
    assert jail.attempt("unshare", place="child") == "SIGSYS"
    assert control.attempt("unshare", place="child") == "allowed"


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_call_gets_eperm(jail, control, name):
    assert jail.attempt(name) == "EPERM"
    assert control.attempt(name) != "EPERM"


@pytest.mark.parametrize("name", ABSENT)
def test_an_unlisted_call_gets_enosys(jail, control, name):
    assert jail.attempt(name) == "ENOSYS"
    if name == "io_uring_setup" and control.attempt(name) == "ENOSYS":
        pytest.skip("this kernel has no io_uring, so the filter makes no difference")
    assert control.attempt(name) != "ENOSYS"


def test_a_file_cannot_be_made_setuid(jail, control):
    assert jail.attempt("setuid_file", "/tmp") == "EPERM"
    assert control.attempt("setuid_file", "/tmp") == "allowed"
    # A libseccomp that predates this call leaves it unlisted.
    assert jail.attempt("setuid_fchmodat2") in ("EPERM", "ENOSYS")


@pytest.mark.parametrize("name", ["socket_unix", "socket_tcp", "socket_routing", "stream_pair",
                                  "datagram_pair", "prctl_query"])
def test_ordinary_sockets_and_prctl_queries_work(jail, name):
    assert jail.attempt(name) == "allowed"


def test_the_filter_is_in_force_before_constructors_run(host):
    hostile.install(host, "[env]\nHOSTILE_ATTEMPT = unshare")
    assert launch("disconnected", "hostile").returncode == 159
    hostile.leave_out(host, "seccomp")
    assert launch("disconnected", "hostile").stderr == "constructor: allowed\n"


def test_every_process_in_the_jail_has_the_filter(host):
    name = host.shell_plugin("sleep 60 & grep -H ^Seccomp: /proc/[0-9]*/status; kill $!")
    lines = launch("disconnected", name, check=True).stdout.splitlines()
    assert len(lines) >= 3 and lines[0].startswith("/proc/1/")
    assert {line.split()[-1] for line in lines} == {"2"}


def test_a_command_meets_the_same_filter(host):
    result = launch("disconnected", host.shell_plugin("exec unshare --user true"))
    assert result.returncode == 159
