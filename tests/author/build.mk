TEST_PRODUCTS += $(BUILD)/tests/author/probe.so

$(BUILD)/tests/author/probe.so: $(call objects,tests/author/probe.c) $(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $^ -ljansson -o $@
