FUZZ_SOURCES_proxy_response := $(PROXY_HTTP_SOURCES)
FUZZ_LIBS_proxy_response := $(PROXY_LIBS)
$(BUILD)/tests/fuzz/proxy_response: | $(LLHTTP_OBJECTS)
