TEST_PRODUCTS += $(BUILD)/tests/unit/reach

$(BUILD)/tests/unit/reach: \
		$(call sanitized,tests/network/reach_test.c) $(call archives,policy base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -lbsd -o $@
