CONFORMANCE := $(BUILD)/tests/conformance
TEST_PRODUCTS += $(CONFORMANCE)/plugin.so

$(CONFORMANCE)/plugin.so: $(call objects,tests/conformance/plugin.c) $(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,-z,defs $^ -ljansson -o $@

# The suite needs a newer Node than Debian's. That comes from conda-forge, and all of a user's
# checkouts share one copy. Without micromamba, the suite is skipped.
ifneq ($(shell command -v micromamba),)
NEW_NODE_VERSION := 24.16.0
NEW_NODE_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/node-$(NEW_NODE_VERSION)
TEST_PRODUCTS += $(BUILD)/tests/newnode/complete $(CONFORMANCE)/node_modules/.package-lock.json

$(BUILD)/tests/newnode/complete:
	$(call from_conda_forge,$(NEW_NODE_CACHE),nodejs=$(NEW_NODE_VERSION))

$(CONFORMANCE)/node_modules/.package-lock.json: $(wildcard tests/conformance/package*.json)
	@mkdir -p $(CONFORMANCE)
	cp $^ $(CONFORMANCE)
	cd $(CONFORMANCE) && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --silent
endif
