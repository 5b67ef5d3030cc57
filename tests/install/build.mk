# The earlier releases, built, for the tests of an upgrade. All of a user's checkouts share one
# build of each. In a checkout without a release's commit, its tests are skipped.
COMMIT_0.1.0 := 33ce4f63e7c947f31ebfe1786247f1452cace800
COMMIT_0.2.0 := 0f7c89964c84789421c0e93482ca69ee97f278ce
LAST_RELEASE := 0.2.0
RELEASE_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/release-

TEST_PRODUCTS += $(foreach release,0.1.0 $(LAST_RELEASE),$(if \
	$(shell git rev-parse --quiet --verify '$(COMMIT_$(release))^{commit}' 2>/dev/null),\
	$(BUILD)/tests/release-$(release)/complete))

# It is built with the settings that its install.sh has in the world, which then rebuilds nothing.
$(BUILD)/tests/release-%/complete:
	@mkdir -p $(BUILD)/tests '$(dir $(RELEASE_CACHE))'
	cache='$(RELEASE_CACHE)$(COMMIT_$*)' && exec 9>"$$cache.lock" && flock 9 && \
	if [ ! -e "$$cache/complete" ]; then \
		rm -rf "$$cache" && mkdir "$$cache" && \
		git archive $(COMMIT_$*) | tar -x --no-same-permissions --touch -C "$$cache" && \
		rm -r "$$cache/tests" && \
		env -i PATH="$$PATH" make --silent --jobs="$$(nproc)" -C "$$cache" WARNINGS=-w && \
		touch "$$cache/complete"; \
	fi
	rm -rf $(@D)
	cp -a '$(RELEASE_CACHE)$(COMMIT_$*)' $(@D)
