"""What the egress proxy and the guard add to a launch and to an idle jail."""

from support import Host

from . import memory, probes
from .contenders import ALLOW, EVERY_RULE, hash_with
from .drivers import cold_launches, driving
from .effort import Effort
from .report import Report, figure, megabytes, milliseconds

HOSTS = "[egress]\nhosts = files.example.com\n"
NEITHER, PROXY, BOTH = "neither", "`[egress]`", "`[egress]` and `[tools]`"
GUARD, FULL_GUARD = "`[tools]`", "`[tools]` with pins, and `[arguments]`"
VARIANTS = {
    NEITHER: "",
    PROXY: HOSTS,
    "`[egress]` and `[credentials]`": HOSTS + "[credentials]\nTOKEN = files.example.com\n",
    GUARD: ALLOW,
    FULL_GUARD: EVERY_RULE,
    BOTH: HOSTS + ALLOW,
}
FEW = 20


def measure(report: Report, host: Host, effort: Effort) -> None:
    contenders = hash_with(host, VARIANTS)
    times = cold_launches(contenders, effort.share(2))
    with driving(contenders) as drivers:
        for driver in drivers:
            driver.order("hold", FEW)
        pss = {driver.name: probes.memory(driver.servers()) / FEW for driver in drivers}
    whole = {each.name: memory.of_idle_jail(each, effort.fleet) for each in contenders}

    ratios = {name: times[name] / times[NEITHER] for name in VARIANTS}
    report.section(
        "What do the proxy and the guard add?",
        f"The C plugin in the external profile, on two processors, {effort.share(2)} rounds. "
        f"Memory is that of {effort.fleet} jails, and PSS that of {FEW} of each kind. They have "
        "answered `initialize`, and made no request through the proxy.",
        ["The manifest has", "Launch, ms", "Ratio", "Idle MB each", "PSS alone, MB"],
        [[name, milliseconds(times[name]), figure(ratios[name]), megabytes(whole[name]),
          megabytes(pss[name])] for name in VARIANTS])
    report.at_most(f"Launch with {PROXY}, as a ratio to one without", ratios[PROXY], 1.7)
    report.at_most(f"Launch with {BOTH}, as a ratio to one with neither", ratios[BOTH], 2.2)
    report.pss_at_most(f"An idle jail with {PROXY}", pss[PROXY], whole[PROXY], 1.5)
    report.pss_at_most("What the guard adds to an idle jail",
                       max(pss[GUARD], pss[FULL_GUARD]) - pss[NEITHER],
                       max(whole[GUARD], whole[FULL_GUARD]) - whole[NEITHER], 0.6)
    report.headline(
        f"An idle jail of a C plugin takes {megabytes(whole[NEITHER])} MB, or "
        f"{megabytes(whole[PROXY])} MB with {PROXY}: among {effort.fleet}, with the kernel's "
        "share and no cgroup.")
