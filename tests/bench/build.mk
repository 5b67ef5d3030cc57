BENCH_BUILD := $(BUILD)/tests/bench
BENCH_TOOLS := $(addprefix $(BENCH_BUILD)/tools/,driver pool-driver http-driver hash)
BENCH_PEERS := $(BENCH_BUILD)/peers/usr/bin/firejail $(BENCH_BUILD)/node/wrap.js
BENCH_BRIDGES := $(BENCH_BUILD)/bridges/node_modules/.package-lock.json
BENCH_GUEST := $(if $(filter x86_64,$(shell uname -m)),$(BUILD)/tests/guest/initramfs)
TEST_PRODUCTS += $(BENCH_TOOLS)

$(BENCH_BUILD)/tools/driver: $(call objects,tests/bench/driver.c)
$(BENCH_BUILD)/tools/pool-driver: $(call objects,tests/bench/pool_driver.c $(CHATSHIM_SOURCES)) \
	$(call archives,mcp base)
$(BENCH_BUILD)/tools/http-driver: $(call objects,tests/bench/http_driver.c) $(call archives,base)
$(BENCH_BUILD)/tools/hash: $(call objects,tests/bench/plain_main.c plugins/examples/hash.c) \
	$(SDK_ARCHIVE)
$(BENCH_TOOLS):
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -lmd -ljansson -pthread -o $@

# firejail is setuid, so it is installed only inside the world. The rest is for sandbox-runtime.
$(BENCH_BUILD)/peers/usr/bin/firejail: tests/shim/unpack-packages
	$< $(BENCH_BUILD)/peers firejail ripgrep socat libwrap0
	touch $@

$(BENCH_BUILD)/node/wrap.js: $(wildcard tests/bench/node/*.js*)
	install -D -m 644 -t $(@D) $^
	cd $(@D) && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --silent

$(BENCH_BRIDGES): $(wildcard tests/bench/bridges/*.json)
	install -D -m 644 -t $(BENCH_BUILD)/bridges $^
	cd $(BENCH_BUILD)/bridges && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --silent

.PHONY: bench
bench: $(ALL) $(BENCH_TOOLS) $(BENCH_PEERS) $(BENCH_BRIDGES) $(BENCH_GUEST) \
	$(BUILD)/tests/node/node_modules/.package-lock.json
	@BUILD=$(BUILD) tests/world/enter env PYTHONPATH=tests:tests/sources \
		/usr/bin/python3 -u -m bench $(BENCH)
