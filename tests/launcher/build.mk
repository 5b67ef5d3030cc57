TEST_PRODUCTS += $(BUILD)/tests/unit/status

$(BUILD)/tests/unit/status: $(call sanitized,tests/launcher/status_unit.c loader/status.c \
		policy/line.c policy/utf8.c)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lbsd -lcmocka -o $@
