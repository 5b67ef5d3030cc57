TEST_PRODUCTS += $(BUILD)/tests/unit/parser-tree

$(BUILD)/tests/unit/parser-tree: \
		$(call sanitized,tests/admin/parser_tree_unit.c admin/parser/tree.c admin/parser/channel.c) \
		$(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -ljansson -o $@
