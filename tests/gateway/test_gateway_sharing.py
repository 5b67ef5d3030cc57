"""What a gateway user hears whose launch would have used what is not theirs."""

import json

from gateway_support import Site


def test_a_user_without_a_token_is_told_the_cure_and_is_served_once_they_send_one(host):
    site = Site(host, manifest="pass_env = TOKEN", flags=["--env=TOKEN=header:X-Token"])
    host.secrets("modern", "TOKEN=of-the-admin")
    for headers in ({}, {"X-Token": "{{TOKEN}}"}):
        error = site.user(**headers).error("environment")
        assert error["data"]["reason"] == "refused" and "--fallback-env=TOKEN" in error["message"]
    assert json.loads(site.user(**{"X-Token": "own"}).call("environment"))["TOKEN"] == "own"
