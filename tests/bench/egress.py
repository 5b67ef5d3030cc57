"""What the egress proxy costs a launch, an idle jail and a download."""

import dataclasses

from support import Authority, Dns, Exchange, Host, Servers, launch, paths

from . import probes
from .contenders import ours
from .drivers import cold_launches, driving, median
from .report import Report, megabytes, milliseconds

NAME = "files.example.com"
EGRESS = f"[egress]\nhosts = {NAME}\n"
VARIANTS = {
    "no `[egress]`": "",
    "`[egress]`: a tunnel": EGRESS,
    "`[credentials]`: TLS is opened": f"{EGRESS}[credentials]\nTOKEN = {NAME}\n",
}
JAILS = 20


def _download_speeds(host: Host, size: int) -> dict[str, float]:
    block = bytes(1 << 20)

    def serve(exchange: Exchange) -> None:
        exchange.reply(headers={"Content-Length": str(size * len(block))})
        for _ in range(size):
            exchange.wfile.write(block)

    script = f"curl -fsS -o /dev/null -w '%{{speed_download}}' https://{NAME}/"
    plugins = {name: host.shell_plugin(script, manifest, profiles="external")
               for name, manifest in VARIANTS.items()}
    for plugin in plugins.values():
        host.secrets(plugin, "TOKEN=unused\n")
    authority = Authority()
    authority.trust()
    speeds: dict[str, list[float]] = {name: [] for name in plugins}
    with Dns() as dns, Servers(dns, authority) as servers:
        servers.https(NAME, serve)
        for _ in range(5):
            for name, plugin in plugins.items():
                speeds[name].append(float(launch("external", plugin, check=True).stdout))
    return {name: median(values) for name, values in speeds.items()}


def measure(report: Report, host: Host, rounds: int, mebibytes: int) -> None:
    contenders = []
    for number, (name, manifest) in enumerate(VARIANTS.items()):
        plugin = host.library(f"egress-{number}", paths.PLUGINS / "hash.so")
        host.manifest(plugin, f"[plugin]\nprofiles = external\n{manifest}")
        host.secrets(plugin, "TOKEN=unused\n")
        contenders.append(dataclasses.replace(ours(plugin), name=name))
    with driving(contenders) as drivers:
        launches = cold_launches(drivers, rounds)
        for driver in drivers:
            driver.order("hold", JAILS)
        memory = {driver.name: probes.memory(driver.servers()) / JAILS for driver in drivers}
    speeds = _download_speeds(host, mebibytes)
    report.section(
        "The egress proxy",
        f"The external profile; {JAILS} idle jails of each kind. The download is {mebibytes} MiB "
        "over HTTPS, by curl, from a Python server that shares the processors.",
        ["", "Launch, ms", "Idle MB each", "Download, MB/s"],
        [[name, milliseconds(median(launches[name])), megabytes(memory[name]),
          f"{speeds[name] / 1e6:,.0f}"] for name in VARIANTS])
