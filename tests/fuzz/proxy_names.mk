FUZZ_SOURCES_proxy_names := proxy/names.c proxy/tls/hello.c proxy/destination.c
FUZZ_LIBS_proxy_names := -lssl -lcrypto
