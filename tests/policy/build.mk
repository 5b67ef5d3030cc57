POLICY_UNITS := $(patsubst tests/policy/%_unit.c,$(BUILD)/tests/unit/policy_%,$(wildcard tests/policy/*_unit.c))
TEST_PRODUCTS += $(POLICY_UNITS)

$(BUILD)/tests/unit/policy_%: $(call sanitized,tests/policy/%_unit.c) \
		$(call archives,plan policy base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(POLICY_LIBS) -lcmocka -o $@
