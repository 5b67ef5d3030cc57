# Release 0.1.0, built, for the test of an upgrade. All of a user's checkouts share one build of it.
# In a checkout without that commit, the test is skipped.
OLD_RELEASE := 33ce4f63e7c947f31ebfe1786247f1452cace800
OLD_RELEASE_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/release-$(OLD_RELEASE)

ifneq ($(shell git rev-parse --quiet --verify '$(OLD_RELEASE)^{commit}' 2>/dev/null),)
TEST_PRODUCTS += $(BUILD)/tests/old-release/complete

# It is built with the settings that its install.sh has in the world, which then rebuilds nothing.
$(BUILD)/tests/old-release/complete:
	@mkdir -p $(BUILD)/tests '$(dir $(OLD_RELEASE_CACHE))'
	exec 9>'$(OLD_RELEASE_CACHE).lock' && flock 9 && cache='$(OLD_RELEASE_CACHE)' && \
	if [ ! -e "$$cache/complete" ]; then \
		rm -rf "$$cache" && mkdir "$$cache" && \
		git archive $(OLD_RELEASE) | tar -x --no-same-permissions --touch -C "$$cache" && \
		rm -r "$$cache/tests" && \
		env -i PATH="$$PATH" make --silent --jobs="$$(nproc)" -C "$$cache" WARNINGS=-w && \
		touch "$$cache/complete"; \
	fi
	rm -rf $(@D)
	cp -a '$(OLD_RELEASE_CACHE)' $(@D)
endif
