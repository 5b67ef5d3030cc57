TEST_PRODUCTS += $(BUILD)/tests/unit/filter

$(BUILD)/loader/filter/for_%.c: $(FILTER_GENERATOR)
	$< $* $* >$@

$(BUILD)/tests/unit/filter: $(BUILD)/loader/filter/for_x86_64.o $(BUILD)/loader/filter/for_aarch64.o \
		$(call sanitized,tests/confinement/filter_test.c loader/filter/table.c $(FILTER_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -lseccomp -o $@
