ifeq ($(shell uname -m),x86_64)
MACHINE_PRODUCTS += $(DEBIAN12_GUEST) $(BUILD)/tests/machines/knocker

$(BUILD)/tests/machines/knocker: $(call objects,tests/machines/booted/knocker.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -o $@

ifneq ($(filter %/release-$(LAST_RELEASE)/complete,$(TEST_PRODUCTS)),)
MACHINE_PRODUCTS += $(RELEASE_CACHE)$(LAST_RELEASE).deb

$(RELEASE_CACHE)$(LAST_RELEASE).deb: | $(BUILD)/tests/release-$(LAST_RELEASE)/complete
	exec 9>'$@.lock' && flock 9 && cd '$(RELEASE_CACHE)$(COMMIT_$(LAST_RELEASE))' && \
	[ -e '$@' ] || { \
		env -i PATH="$$PATH" DEB_BUILD_OPTIONS=noautodbgsym DPKG_DEB_COMPRESSOR_TYPE=none \
			make deb >'$@.log' 2>&1 && \
		mv build/deb/mcp-switchboard_*.deb '$@' && rm -r build/deb; }
endif
endif
