TEST_PRODUCTS += $(BUILD)/tests/unit/reach

$(BUILD)/tests/unit/reach: \
		$(call sanitized,tests/network/reach_test.c $(FIREWALL_REACH_SOURCES) policy/range.c)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -lbsd -o $@
