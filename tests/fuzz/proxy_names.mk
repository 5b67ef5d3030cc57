FUZZ_SOURCES_proxy_names := jail/proxy/names.c jail/proxy/tls/hello.c jail/proxy/destination.c
FUZZ_LIBS_proxy_names := -lssl -lcrypto
