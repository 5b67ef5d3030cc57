# A fuzz target NAME is tests/fuzz/NAME_fuzz.c, with seeds in tests/fuzz/seeds/NAME/ and a
# tests/fuzz/NAME.mk that sets:
#
#   FUZZ_SOURCES_NAME   the sources under test, beside the shared folders
#   FUZZ_LIBS_NAME      their libraries, if any
#
# tests/fuzz/NAME.dict, if it exists, is its dictionary.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_TARGETS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
include $(wildcard $(FUZZ_TARGETS:%=tests/fuzz/%.mk))

$(BUILD)/fuzzed/%.o: %.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LANGUAGE) $(SANITIZE) -fsanitize=fuzzer-no-link $(EXTRA_CFLAGS) -O1 -g -MMD -MP \
		-c $< -o $@

-include $(shell find $(BUILD)/fuzzed -name '*.d' 2>/dev/null)

define fuzz_target
$(BUILD)/tests/fuzz/$(1): $(patsubst %.c,$(BUILD)/fuzzed/%.o,tests/fuzz/$(1)_fuzz.c $(FUZZ_SOURCES_$(1))) \
		$(call archives,$(SHARED_FOLDERS),fuzzed)
	@mkdir -p $$(@D)
	$$(FUZZ_CC) $$(SANITIZE) -fsanitize=fuzzer $$^ $$(FUZZ_LIBS_$(1)) -o $$@
endef
$(foreach target,$(FUZZ_TARGETS),$(eval $(call fuzz_target,$(target))))

TEST_PRODUCTS += $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%)

# `make fuzz` runs each target for FUZZ_SECONDS, and `make fuzz-NAME` runs one. What they learn,
# and any input that fails, stays in $(BUILD)/corpus.
.PHONY: fuzz
fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzz-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/corpus/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(BUILD)/corpus/$* tests/fuzz/seeds/$*
