# The loader links FILTER_PROGRAM_OBJECT, and needs no libseccomp. wire/filter.h declares what it holds.
FILTER_GENERATOR := $(BUILD)/loader/filter/generate
FILTER_PROGRAM_OBJECT := $(BUILD)/loader/filter/programs.o

$(FILTER_GENERATOR): $(call objects,$(wildcard loader/filter/*.c))
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -lseccomp -o $@

$(BUILD)/loader/filter/programs.c: $(FILTER_GENERATOR)
	$< filter >$@

$(BUILD)/loader/filter/%.o: $(BUILD)/loader/filter/%.c wire/filter.h
	$(COMPILE) -c $< -o $@
