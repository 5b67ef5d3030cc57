"""A stand-in for Open-Meteo's forecast service, for tests and the demo. Its weather is made up.

The shapes of requests, replies and errors follow openapi/forecast.yml and JsonWriter.swift in the
service's source. It knows only the variables that the weather example asks for.

    servers.https(open_meteo.HOST, open_meteo.handle)
"""

import datetime
import json
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from support import Exchange

HOST = "api.open-meteo.com"
TODAY = datetime.date(2026, 1, 15)

# Each variable's unit and values. Daily values repeat.
CURRENT: dict[str, tuple[str, float]] = {
    "temperature_2m": ("°C", 12.3),
    "weather_code": ("wmo code", 2),
    "wind_speed_10m": ("km/h", 9.4),
}
DAILY: dict[str, tuple[str, list[float]]] = {
    "weather_code": ("wmo code", [3, 61, 0]),
    "temperature_2m_min": ("°C", [4.1, 6.0, -1.7]),
    "temperature_2m_max": ("°C", [13.2, 11.8, 7.6]),
    "precipitation_sum": ("mm", [0.0, 5.3, 0.0]),
}


def _bounded(query: dict[str, str], name: str, limit: int) -> float:
    value = float(query[name])
    if not -limit <= value <= limit:
        raise ValueError(f"{name} is outside of -{limit} to {limit}")
    return value


def forecast(query: dict[str, str]) -> dict[str, Any]:
    """The reply to a query. A bad one raises KeyError or ValueError."""
    count = int(query.get("forecast_days", 7))
    if not 0 <= count <= 16:
        raise ValueError("forecast_days is outside of 0 to 16")
    degrees = {"celsius": "°C", "fahrenheit": "°F"}[query.get("temperature_unit", "celsius")]

    def converted(unit: str, value: float) -> float:
        return round(value * 1.8 + 32, 1) if (unit, degrees) == ("°C", "°F") else value

    reply: dict[str, Any] = {
        "latitude": _bounded(query, "latitude", 90), "longitude": _bounded(query, "longitude", 180),
        "generationtime_ms": 0.1, "utc_offset_seconds": 0, "timezone": "GMT",
        "timezone_abbreviation": "GMT", "elevation": 38.0,
    }
    if "current" in query:
        reply["current_units"] = {"time": "iso8601", "interval": "seconds"}
        reply["current"] = {"time": f"{TODAY}T12:00", "interval": 900}
        for name in query["current"].split(","):
            unit, value = CURRENT[name]
            reply["current_units"][name] = unit.replace("°C", degrees)
            reply["current"][name] = converted(unit, value)
    if "daily" in query:
        reply["daily_units"] = {"time": "iso8601"}
        reply["daily"] = {"time": [str(TODAY + datetime.timedelta(day)) for day in range(count)]}
        for name in query["daily"].split(","):
            unit, values = DAILY[name]
            reply["daily_units"][name] = unit.replace("°C", degrees)
            reply["daily"][name] = [
                converted(unit, values[day % len(values)]) for day in range(count)]
    return reply


def handle(exchange: Exchange) -> None:
    """Answers one HTTP request."""
    url = urlsplit(exchange.path)
    status, reply = 404, {"error": True, "reason": "Not Found"}
    if url.path == "/v1/forecast":
        try:
            status, reply = 200, forecast(dict(parse_qsl(url.query)))
        except (KeyError, ValueError) as fault:
            status, reply = 400, {"error": True, "reason": f"Bad query: {fault}"}
    exchange.reply(json.dumps(reply, ensure_ascii=False), status,
                   {"Content-Type": "application/json; charset=utf-8"})
