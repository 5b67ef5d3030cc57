"""Launches beside random commands of the administrator's, at length."""

from launcher.test_one_version import race, raced, sources  # noqa: F401


def test_no_launch_runs_under_the_wrong_policy_for_a_minute(sources, raced):  # noqa: F811
    race(sources, raced, seconds=60)
