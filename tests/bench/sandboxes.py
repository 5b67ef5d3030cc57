"""Us, cold and from the warm pool, beside the other sandboxes."""

from support import Host

from . import memory
from .contenders import PLAIN_HASH, bare, bwrap, ours
from .drivers import Contender, Driver, driving, interleave, launches, median
from .effort import Effort
from .peers import Peers, firejail
from .report import Report, megabytes, milliseconds

BATCH = 20


def measure(report: Report, host: Host, effort: Effort) -> None:
    peers = Peers(host)
    peers.check_confinement()
    free = bare(PLAIN_HASH)
    contenders = [free, bwrap(PLAIN_HASH), ours("hash"), firejail(PLAIN_HASH),
                  peers.sandbox_runtime(PLAIN_HASH)]
    warm = Contender("Switchboard, warm pool", ["external", "hash"])
    with driving(contenders) as drivers:
        with Driver(warm, "pool-driver") as pool:
            times = launches([pool, *drivers], effort.share(4))
        batches = interleave(drivers, effort.share(60), lambda each: each.order("churn", BATCH, 2))
    sizes = {each.name: memory.of_idle_jail(each, effort.fleet) for each in contenders}

    report.section(
        "How do other sandboxes compare?",
        f"The C plugin on two processors, {effort.share(4)} rounds, against {peers.versions()}. "
        f"Memory is that of {effort.fleet} jails. Before each of its launches, sandbox-runtime "
        f"takes a further {milliseconds(peers.wrapping_time(PLAIN_HASH))} ms to wrap the command.",
        ["", "Launch, ms", "Launches a second", "Idle MB each"],
        [[warm.name, milliseconds(times[warm.name]), "", ""],
         *([name, milliseconds(times[name]), f"{BATCH / median(batches[name]):,.0f}",
            megabytes(size)] for name, size in sizes.items())])
    report.at_most("Warm launch, as a ratio to no sandbox", times[warm.name] / times[free.name], 1)
