# The loader links FILTER_PROGRAM_OBJECT, and needs no libseccomp. lib/wire/filter.h declares what it holds.
FILTER_GENERATOR := $(BUILD)/loader/filter/generate
FILTER_PROGRAM_OBJECT := $(BUILD)/loader/filter/programs.o

# In a cross build, CC_FOR_BUILD names the compiler for programs that run during the build.
ifdef CC_FOR_BUILD
FILTER_ARCHITECTURE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

$(FILTER_GENERATOR): $(wildcard loader/filter/*.[ch]) lib/wire/filter.h $(BUILD)/settings
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(LANGUAGE) $(WARNINGS) $(filter %.c,$^) -lseccomp -o $@
else
$(FILTER_GENERATOR): $(call objects,$(wildcard loader/filter/*.c))
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -lseccomp -o $@
endif

$(BUILD)/loader/filter/programs.c: $(FILTER_GENERATOR)
	$< filter $(FILTER_ARCHITECTURE) >$@

$(BUILD)/loader/filter/%.o: $(BUILD)/loader/filter/%.c lib/wire/filter.h
	$(COMPILE) -c $< -o $@
