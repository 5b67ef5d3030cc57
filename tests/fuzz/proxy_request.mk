FUZZ_SOURCES_proxy_request := $(PROXY_HTTP_SOURCES)
FUZZ_LIBS_proxy_request := $(PROXY_LIBS)
$(BUILD)/tests/fuzz/proxy_request: | $(LLHTTP_OBJECTS)
