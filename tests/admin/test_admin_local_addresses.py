"""SWITCHBOARD_LOCAL_ADDRESSES, with which an engine tells doctor what `external` must not reach."""

import pytest

from admin_support import findings
from support import network

PUBLIC = f"{network.INTERNET}, {network.INTERNET6}"


def errors(addresses):
    return findings("doctor", "error", env={"SWITCHBOARD_LOCAL_ADDRESSES": addresses})


def external(host, rules):
    host.profile("external",
                 f"[profile]\nuser = mcp-external\nnetwork = external\n[network]\n{rules}\n")


def test_private_addresses_need_nothing():
    assert errors(f"{network.PRIVATE},{network.LAN6},,{network.CARRIER_NAT}") == []


@pytest.mark.parametrize("rules", ["", "ports = 443", f"deny = {network.INTERNET}:443"])
def test_a_public_address_that_external_counts_as_the_internet_is_an_error(host, rules):
    external(host, rules)
    found = errors(PUBLIC)
    assert [message.split()[0] for message in found] == [network.INTERNET, network.INTERNET6]
    assert all("under 'lan' in external.ini" in message for message in found)


@pytest.mark.parametrize("key", ["lan", "deny"])
def test_listing_its_network_is_the_cure_and_an_exception_may_stay(host, key):
    external(host, f"{key} = 203.0.113.0/24, 2001:db8::/64\nallow = {network.INTERNET}")
    assert errors(PUBLIC) == []


def test_what_is_no_address_is_an_error():
    found = errors("$(NODE_ADDRESSES),10.0.0.0/8")
    assert len(found) == 2 and all("give single IP addresses" in message for message in found)
