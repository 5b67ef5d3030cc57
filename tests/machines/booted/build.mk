ifeq ($(shell uname -m),x86_64)
MACHINE_PRODUCTS += $(DEBIAN12_GUEST) $(BUILD)/tests/machines/knocker

$(BUILD)/tests/machines/knocker: $(call objects,tests/machines/booted/knocker.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -o $@

ifneq ($(filter %/old-release/complete,$(TEST_PRODUCTS)),)
MACHINE_PRODUCTS += $(OLD_RELEASE_CACHE).deb

$(OLD_RELEASE_CACHE).deb: | $(BUILD)/tests/old-release/complete
	exec 9>'$@.lock' && flock 9 && cd '$(OLD_RELEASE_CACHE)' && [ -e '$@' ] || { \
		env -i PATH="$$PATH" DEB_BUILD_OPTIONS=noautodbgsym DPKG_DEB_COMPRESSOR_TYPE=none \
			make deb >'$@.log' 2>&1 && \
		mv build/deb/mcp-switchboard_*.deb '$@' && rm -r build/deb; }
endif
endif
