# Current runtimes from conda-forge, each in a folder of its own. All of a user's checkouts share one
# copy. Without micromamba, the tests that need them are skipped.
ifneq ($(shell command -v micromamba),)
RUNTIMES := nodejs=22 nodejs=24 nodejs=26 deno=2 bun=1 numpy=2 dotnet-sdk=10
RUNTIMES_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/runtimes
MACHINE_PRODUCTS += $(BUILD)/tests/runtimes/complete

$(BUILD)/tests/runtimes/complete: tests/machines/runtimes/build.mk
	@mkdir -p $(@D) '$(RUNTIMES_CACHE)'
	exec 9>'$(RUNTIMES_CACHE).lock' && flock 9 && for runtime in $(RUNTIMES); do \
		name=$$(echo $$runtime | tr = -) && cache='$(RUNTIMES_CACHE)'/$$name && \
		if [ ! -e "$$cache/complete" ]; then \
			rm -rf "$$cache" && \
			micromamba create --quiet --yes --prefix "$$cache" --override-channels \
				--channel conda-forge $$runtime && \
			chmod -R go-w,a+rX "$$cache" && touch "$$cache/complete"; \
		fi && \
		rm -rf $(@D)/$$name && cp -a --reflink=auto "$$cache" $(@D)/$$name || exit; \
	done
	touch $@
endif
