# The loader links FILTER_PROGRAM_OBJECT, and needs no libseccomp. `switchboard` also links
# FILTER_SOURCES, to say what the filter would make of a call.
FILTER_GENERATOR := $(BUILD)/loader/filter/generate
FILTER_PROGRAM_OBJECT := $(BUILD)/loader/filter/programs.o
FILTER_SOURCES := loader/filter/evaluate.c

$(FILTER_GENERATOR): $(call objects,$(wildcard loader/filter/*.c))
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -lseccomp -o $@

$(BUILD)/loader/filter/programs.c: $(FILTER_GENERATOR)
	$< filter >$@

$(BUILD)/loader/filter/%.o: $(BUILD)/loader/filter/%.c loader/filter/programs.h
	$(COMPILE) -c $< -o $@
