TEST_PRODUCTS += $(BUILD)/tests/record/writer

$(BUILD)/tests/record/writer: $(call sanitized,tests/record/writer.c) \
		$(call archives,wire base,sanitized)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lbsd -o $@
