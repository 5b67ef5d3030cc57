#!/bin/sh
# Prints the body of each URL, or "failed".
for url; do
    curl -fsS -H "Authorization: Bearer $TOKEN" "$url" || printf failed
    echo
done
