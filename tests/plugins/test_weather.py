"""The weather example in the jail, against the stand-in for Open-Meteo."""

import json
import select
import socket
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest

from plugins import open_meteo
from support import Authority, Session, launch, launcher, network, official_client, paths

WEATHER = launcher("external", "weather")
BERLIN = {"latitude": 52.52, "longitude": 13.41}
FORECAST = """\
Now (2026-01-15T12:00, GMT): partly cloudy, 12.3 °C, wind 9.4 km/h
2026-01-15: overcast, low 4.1 °C, high 13.2 °C, precipitation 0 mm
2026-01-16: light rain, low 6 °C, high 11.8 °C, precipitation 5.3 mm
2026-01-17: clear sky, low -1.7 °C, high 7.6 °C, precipitation 0 mm
Weather data by Open-Meteo.com (CC BY 4.0)"""


@pytest.fixture
def exchanges(servers):
    """Starts the stand-in, and lists each request's query and the port that it came from."""
    seen = []

    def handle(exchange):
        seen.append((dict(parse_qsl(urlsplit(exchange.path).query)), exchange.client_address[1]))
        open_meteo.handle(exchange)

    servers.https(open_meteo.HOST, handle)
    return seen


def ask(command=WEATHER, **arguments):
    with Session(command, modern=True) as session:
        result = session.call("get_forecast", {**BERLIN, **arguments})
    return result, result["content"][0]["text"]


def without_egress(host, rest="", profile="external"):
    """The same library straight on the profile's network."""
    host.manifest("direct", f"[plugin]\nprofiles = {profile}\n"
                            f"library = {paths.PLUGINS}/weather.so\n{rest}\n")
    return launcher(profile, "direct")


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_official_clients_list_and_call_weather(exchanges, era):
    listed, called = official_client(era, WEATHER, [
        ["listTools"], ["callTool", {"name": "get_forecast", "arguments": BERLIN}]])
    assert listed["tools"][0]["inputSchema"]["required"] == ["latitude", "longitude"]
    assert called["content"][0]["text"] == FORECAST
    assert called["structuredContent"]["days"][1] == {
        "date": "2026-01-16", "conditions": "light rain", "low": 6, "high": 11.8,
        "precipitation": 5.3}


def test_the_arguments_reach_the_service(exchanges):
    result, text = ask(latitude=-33.8688, longitude=-180, days=16, temperature_unit="fahrenheit")
    [(query, _)] = exchanges
    assert (float(query["latitude"]), float(query["longitude"])) == (-33.8688, -180)
    assert len(result["structuredContent"]["days"]) == 16 and "54.1 °F" in text


@pytest.mark.parametrize("wrong", [{"latitude": 91}, {"days": 17}, {"temperature_unit": "a&b=c"}])
def test_a_wrong_argument_never_reaches_the_service(exchanges, wrong):
    result, text = ask(**wrong)
    assert result["isError"] and next(iter(wrong)) in text and exchanges == []


def test_calls_share_one_connection(exchanges):
    with Session(WEATHER, modern=True) as session:
        assert session.call("get_forecast", BERLIN) == session.call("get_forecast", BERLIN)
    assert exchanges[0][1] == exchanges[1][1]


@pytest.mark.parametrize("status, body, words", [
    (429, '{"error": true, "reason": "Too many requests"}', "429: Too many requests"),
    (502, "<html>", "502"),
    (200, "<html>", "no forecast"),
    (200, '{"timezone": "GMT"}', "lacks part"),
    (200, " " * 1_000_000, "longer than"),
], ids=["reason", "gateway", "html", "partial", "huge"])
def test_a_bad_reply_is_the_tools_failure(servers, status, body, words):
    servers.https(open_meteo.HOST, lambda exchange: exchange.reply(body, status))
    result, text = ask()
    assert result["isError"] and words in text


def test_an_unknown_value_is_not_shown_as_zero(servers):
    def handle(exchange):
        reply = open_meteo.forecast(dict(parse_qsl(urlsplit(exchange.path).query)))
        reply["daily"]["temperature_2m_min"][0] = reply["daily"]["weather_code"][0] = None
        exchange.reply(json.dumps(reply))

    servers.https(open_meteo.HOST, handle)
    result, text = ask()
    assert "2026-01-15: unknown, high 13.2 °C" in text
    assert result["structuredContent"]["days"][0]["low"] is None


def test_cancelling_drops_the_request(servers):
    asked, dropped = threading.Event(), threading.Event()

    def stall(exchange):
        asked.set()
        if select.select([exchange.connection], [], [], 15)[0]:
            dropped.set()

    servers.https(open_meteo.HOST, stall)
    with Session(WEATHER) as session:
        session.initialize()
        session.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call",
                      "params": {"name": "get_forecast", "arguments": BERLIN}})
        assert asked.wait(60)
        session.send({"jsonrpc": "2.0", "method": "notifications/cancelled",
                      "params": {"requestId": "slow"}})
        assert dropped.wait(15)
        assert session.result("ping") == {} and session.notifications == []


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_stranger_is_trusted_only_when_a_variable_names_its_authority(host, servers, variable):
    stranger = Authority()
    servers.https(open_meteo.HOST, open_meteo.handle, context=stranger.context(open_meteo.HOST))
    result, text = ask()
    assert result["isError"] and "certificate" in text
    bundle = host.copy(stranger.certificate)
    grant = f"[env]\n{variable} = /data/bundle.pem\n[read]\nbundle = {bundle}:/data/bundle.pem"
    assert ask(without_egress(host, grant))[1] == FORECAST


def test_the_proxy_variable_is_heeded(host, servers):
    requests = []

    def refuse(connection: socket.socket):
        requests.append(connection.recv(4096))
        connection.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    port = servers.tcp(network.OTHER_INTERNET, 0, refuse)
    proxy = f"[env]\nHTTPS_PROXY = http://{network.OTHER_INTERNET}:{port}"
    assert "403" in ask(without_egress(host, proxy))[1]
    assert requests[0].startswith(f"CONNECT {open_meteo.HOST}:443 ".encode())


@pytest.mark.parametrize("profile", ["local", "disconnected"])
def test_weather_needs_the_external_profile(host, exchanges, profile):
    assert launch(profile, "weather").returncode == 125
    assert "Cannot reach Open-Meteo" in ask(without_egress(host, profile=profile))[1]
    assert exchanges == []
    assert ask()[1] == FORECAST


def test_the_shipped_manifest_lets_no_other_host_be_reached(host, exchanges, servers):
    servers.https("other.example.com", open_meteo.handle, address=network.OTHER_INTERNET)
    script = f"""
        import urllib.request
        for name in ("{open_meteo.HOST}", "other.example.com"):
            try:
                print(urllib.request.urlopen(
                    f"https://{{name}}/v1/forecast?latitude=0&longitude=0").status)
            except OSError:
                print("denied")
        """
    shipped = (paths.DATA / "examples/weather.ini").read_text()
    confined = host.python_plugin(script, shipped[shipped.index("[egress]"):], profiles="external")
    assert launch("external", confined).stdout == "200\ndenied\n"
    assert launch("external", host.python_plugin(script)).stdout == "200\n200\n"
