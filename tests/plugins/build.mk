SHOWCASE_SOURCES := tests/plugins/showcase.c tests/plugins/showcase_main.c

TEST_PRODUCTS += $(BUILD)/tests/showcase $(BUILD)/tests/showcase.so $(BUILD)/tests/unit/sdk_memory

$(BUILD)/tests/showcase: $(call sanitized,$(SHOWCASE_SOURCES) $(SDK_SOURCES)) \
		$(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -ljansson -o $@

$(BUILD)/tests/showcase.so: $(call objects,$(SHOWCASE_SOURCES)) $(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $^ -ljansson -o $@

$(BUILD)/tests/unit/sdk_memory: $(call sanitized,tests/plugins/sdk_memory_unit.c \
		tests/plugins/showcase.c $(SDK_CORE_SOURCES)) $(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -ljansson -lcmocka -o $@

TEST_PRODUCTS += $(BUILD)/tests/workshop

$(BUILD)/tests/workshop: $(call sanitized,tests/plugins/workshop.c $(SDK_SOURCES)) \
		$(call archives,mcp base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -ljansson -o $@
