"""The benchmark's promises that need no clock, at a small size, and the tools that check them."""

import sys
from xml.etree import ElementTree

import pytest
from bench import chart, probes, scale
from bench.contenders import ours
from bench.drivers import Driver, install_tools
from bench.report import Report
from support import CALLER, ROOT, launcher, paths, wait_until


@pytest.fixture(scope="module", autouse=True)
def tools(module_host):
    install_tools(module_host)


@pytest.mark.parametrize("profile", scale.PROFILES)
def test_an_idle_jail_never_wakes_and_takes_at_most_a_megabyte(host, profile):
    plugin = host.library("sleeper", paths.PLUGINS / "hash.so")
    host.manifest(plugin, f"[plugin]\nprofiles = {profile}\n[limits]\nstartup = 2s")
    with Driver(ours(plugin, profile)) as driver:
        driver.order("hold", 20)
        pids = driver.servers()
        assert set(pids) >= set(probes.jail_processes())
        assert scale.wake_ups(pids, 2.2) == 0
        assert 50_000 < probes.memory(pids) / 20 <= 1_000_000


def test_launches_that_are_killed_at_random_leave_nothing():
    assert scale.leftovers(launches=240, threads=4) == set()


def test_the_probes_see_a_process_that_wakes(host):
    ticker = host.spawn([sys.executable, "-c", "import time\nwhile True: time.sleep(0.5)"])
    assert scale.wake_ups([ticker.pid], 1.5) > 0


def test_the_probes_see_a_jail_and_a_file_that_stay(host):
    before = probes.traces()
    host.write("/run/stray", "")
    host.spawn(launcher("disconnected", "hash"), user=CALLER)
    kinds = {"file", "process"}
    wait_until(lambda: {trace.split()[0] for trace in probes.traces() - before} == kinds)


def test_the_report_replaces_only_the_generated_part_and_shows_a_miss(tmp_path):
    template, page = ROOT / "docs/performance.md", tmp_path / "page.md"
    for measured, source in ((1.25, template), (1.75, page)):
        report = Report()
        report.at_most("A ratio", measured, 1.5)
        report.write(source, page, "Preface.")
    assert report.missed and "| A ratio | 1.5 | 1.75 | **missed** |" in page.read_text()
    assert page.read_text().count("A ratio") == 1
    assert page.read_text().split("<!--")[::2] == template.read_text().split("<!--")[::2]


def test_the_chart_draws_its_bars_to_one_scale():
    drawing = ElementTree.fromstring(chart.draw("A & B", {"a": 0.001, "b": 0.002, "c": 1}))
    _, short, long, cut = [float(bar.get("width")) for bar in drawing.findall("{*}rect")]
    assert long == pytest.approx(2 * short, abs=0.2) and cut == chart.BARS
