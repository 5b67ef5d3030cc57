$(BUILD)/tests/proxy/fetch-libcurl: $(call objects,tests/proxy/clients/fetch.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -lcurl

# Static, so that it also runs in an image that holds nothing else.
$(BUILD)/tests/proxy/fetch-go: tests/proxy/clients/fetch.go
	@mkdir -p $(@D)
	CGO_ENABLED=0 GOCACHE=$(abspath $(@D))/go-cache go build -o $@ $<

TEST_PRODUCTS += $(BUILD)/tests/proxy/fetch-libcurl $(BUILD)/tests/proxy/fetch-go

TEST_PRODUCTS += $(patsubst tests/proxy/%_unit.c,$(BUILD)/tests/unit/proxy_%,$(wildcard tests/proxy/*_unit.c))

$(BUILD)/tests/unit/proxy_%: $(call sanitized,tests/proxy/%_unit.c $(PROXY_HTTP_SOURCES)) \
		$(call archives,policy base,sanitized) | $(LLHTTP_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(PROXY_LIBS) -lcmocka -o $@
