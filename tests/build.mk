TEST_PACKAGES := debian/packages.txt \
	$(filter-out tests/machines/%,$(wildcard tests/packages.txt tests/*/packages.txt))

.PHONY: test demo
test:
	@setup/install-packages setup/packages.txt $(TEST_PACKAGES)
	@BUILD=$(BUILD) tests/run

demo:
	@BUILD=$(BUILD) tests/world/demo

# Third-party clients and servers. The world has no network, so they are fetched beforehand.
TEST_NODE := $(BUILD)/tests/node
TEST_PRODUCTS += $(TEST_NODE)/node_modules/.package-lock.json $(TEST_NODE)/client.js

$(TEST_NODE)/node_modules/.package-lock.json: tests/node/package.json tests/node/package-lock.json
	@mkdir -p $(TEST_NODE)
	cp $^ $(TEST_NODE)
	cd $(TEST_NODE) && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --silent

$(TEST_NODE)/client.js: tests/node/client.js
	install -D -m 644 $< $@

# $(call from_conda_forge,CACHE,PACKAGES) fills the cache once, and links the target's folder to it.
define from_conda_forge
@mkdir -p $(dir $(@D)) $(dir $(1))
exec 9>'$(1).lock' && flock 9 && cache='$(1)' && \
if [ ! -e "$$cache/complete" ]; then \
	rm -rf "$$cache" && \
	micromamba create --quiet --yes --prefix "$$cache" --override-channels \
		--channel conda-forge $(2) && \
	chmod -R go-w,a+rX "$$cache" && touch "$$cache/complete"; \
fi
ln -sfn '$(1)' $(@D)
endef

# Python's own MCP package comes from conda-forge, and all of a user's checkouts share one copy.
# Without micromamba, the tests that need it are skipped.
ifneq ($(shell command -v micromamba),)
TEST_PYTHON_MCP := 1.28.1
TEST_PYTHON_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/python-mcp-$(TEST_PYTHON_MCP)
TEST_PRODUCTS += $(BUILD)/tests/python/complete

$(BUILD)/tests/python/complete:
	$(call from_conda_forge,$(TEST_PYTHON_CACHE),python=3.13 mcp=$(TEST_PYTHON_MCP))
endif
