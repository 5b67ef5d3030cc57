TEST_PRODUCTS += $(BUILD)/tests/unit/status

$(BUILD)/tests/unit/status: $(call sanitized,tests/launcher/status_unit.c) \
		$(call archives,wire base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lbsd -lcmocka -o $@
