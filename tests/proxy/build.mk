$(BUILD)/tests/proxy/fetch-libcurl: $(call objects,tests/proxy/clients/fetch.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -lcurl

# Static, so that it also runs in an image that holds nothing else.
$(BUILD)/tests/proxy/fetch-go: tests/proxy/clients/fetch.go
	@mkdir -p $(@D)
	CGO_ENABLED=0 GOCACHE=$(abspath $(@D))/go-cache go build -o $@ $<

TEST_PRODUCTS += $(BUILD)/tests/proxy/fetch-libcurl $(BUILD)/tests/proxy/fetch-go
