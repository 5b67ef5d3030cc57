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

# Python's own MCP package comes from conda-forge, and all of a user's checkouts share one copy.
# Without micromamba, the tests that need it are skipped.
ifneq ($(shell command -v micromamba),)
TEST_PYTHON_MCP := 1.28.1
TEST_PYTHON_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/python-mcp-$(TEST_PYTHON_MCP)
TEST_PRODUCTS += $(BUILD)/tests/python/complete

$(BUILD)/tests/python/complete:
	@mkdir -p $(BUILD)/tests $(dir $(TEST_PYTHON_CACHE))
	exec 9>'$(TEST_PYTHON_CACHE).lock' && flock 9 && cache='$(TEST_PYTHON_CACHE)' && \
	if [ ! -e "$$cache/complete" ]; then \
		rm -rf "$$cache" && \
		micromamba create --quiet --yes --prefix "$$cache" --override-channels \
			--channel conda-forge python=3.13 mcp=$(TEST_PYTHON_MCP) && \
		chmod -R go-w,a+rX "$$cache" && touch "$$cache/complete"; \
	fi
	ln -sfn '$(TEST_PYTHON_CACHE)' $(@D)
endif
