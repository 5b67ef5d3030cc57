MCP_UNIT_TESTS := $(BUILD)/tests/unit/mcp $(BUILD)/tests/unit/mcp-messages
TEST_PRODUCTS += $(MCP_UNIT_TESTS)

$(BUILD)/tests/unit/mcp: $(call sanitized,tests/mcp/mcp_test.c)
$(BUILD)/tests/unit/mcp-messages: $(call sanitized,tests/mcp/message_test.c)
$(MCP_UNIT_TESTS): $(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(filter %.o,$^) $(filter %.a,$^) -ljansson -lcmocka -o $@
