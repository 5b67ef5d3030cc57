BENCH_BUILD := $(BUILD)/tests/bench
BENCH_TOOLS := $(addprefix $(BENCH_BUILD)/tools/,driver hash)
BENCH_PYTHON = BUILD=$(BUILD) tests/world/enter env PYTHONPATH=tests /usr/bin/python3 -u
ROUNDS ?= 300
TEST_PRODUCTS += $(BENCH_TOOLS)

$(BENCH_BUILD)/tools/driver: $(call objects,tests/bench/driver.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -pthread -o $@

$(BENCH_BUILD)/tools/hash: $(call objects,tests/bench/plain_main.c plugins/examples/hash.c) \
		$(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -lmd -ljansson -o $@

.PHONY: bench-quick
bench-quick: $(ALL) $(BENCH_TOOLS)
	@$(BENCH_PYTHON) -m bench.quick $(ROUNDS)
