TEST_PRODUCTS += $(patsubst tests/base/%_unit.c,$(BUILD)/tests/unit/base_%,$(wildcard tests/base/*_unit.c))

$(BUILD)/tests/unit/base_%: $(call sanitized,tests/base/%_unit.c) $(call archives,base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -o $@
