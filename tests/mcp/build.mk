TEST_PRODUCTS += $(BUILD)/tests/unit/mcp

$(BUILD)/tests/unit/mcp: $(call sanitized,tests/mcp/mcp_test.c) $(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -ljansson -lcmocka -o $@
