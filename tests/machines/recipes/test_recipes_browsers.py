"""Both browser recipes drive Debian's Chromium: four tabs and a screenshot."""

import base64

import pytest
from real_packages import add_recipe, call, serve_npm, text_of
from support import network

SITE = "www.example.com"
PAGES = [f"http://{SITE}/{number}" for number in range(4)]
CALLS = {
    "playwright": [("browser_navigate", {"url": PAGES[0]}),
                   *(("browser_tabs", {"action": "new", "url": page}) for page in PAGES[1:]),
                   ("browser_tabs", {"action": "list"}), ("browser_take_screenshot", {})],
    "chrome-devtools": [*(("new_page", {"url": page}) for page in PAGES),
                        ("list_pages", {}), ("take_screenshot", {"pageId": 5})],
}


@pytest.mark.parametrize("name", CALLS)
def test_a_browser_opens_four_tabs_and_takes_a_screenshot(host, servers, name):
    seen = set()

    def site(exchange):
        seen.add(f"http://{SITE}{exchange.path}")
        exchange.reply("<title>A page</title><h1>Hello</h1>", headers={"Content-Type": "text/html"})

    serve_npm(host, servers)
    servers.http(SITE, site, address=network.OTHER_INTERNET)

    add_recipe(host, name)

    *_, tabs, screenshot = call(name, "external", *CALLS[name])
    assert seen >= set(PAGES) and all(page in text_of(tabs) for page in PAGES)
    image = next(part["data"] for part in screenshot["content"] if part["type"] == "image")
    assert base64.b64decode(image).startswith(b"\x89PNG")
