"""With the library that is named first, prints the body of each URL, or "failed"."""

import importlib
import os
import sys
import urllib.request


def fetch(library: str, url: str) -> str:
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    if library == "urllib":
        request = urllib.request.Request(url, headers=headers)
        return str(urllib.request.urlopen(request).read(), "utf-8")
    response = importlib.import_module(library).get(url, headers=headers)
    response.raise_for_status()
    return str(response.text)


for each in sys.argv[2:]:
    try:
        print(fetch(sys.argv[1], each))
    except Exception as error:
        print("failed")
        print(error, file=sys.stderr)
