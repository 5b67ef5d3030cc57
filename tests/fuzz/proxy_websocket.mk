FUZZ_SOURCES_proxy_websocket := jail/proxy/websocket.c jail/proxy/scrub.c
FUZZ_LIBS_proxy_websocket := -lcrypto
