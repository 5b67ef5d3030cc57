TEST_PRODUCTS += $(BUILD)/tests/servers/go.so

$(BUILD)/tests/servers/go.so: tests/servers/plugin.go
	GOPROXY=off GOCACHE=$(abspath $(@D))/go-cache go build -buildmode=c-shared -o $@ $<
