FUZZ_SOURCES_proxy_websocket := proxy/websocket.c proxy/scrub.c
FUZZ_LIBS_proxy_websocket := -lcrypto
