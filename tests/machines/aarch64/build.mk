# A cross build against the guest's own root, and what it would install.
AARCH64 := $(BUILD)/aarch64
AARCH64_ROOT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/aarch64/root
MACHINE_PRODUCTS += aarch64-build

.PHONY: aarch64-build
aarch64-build: aarch64-disk
	rm -rf $(AARCH64)/staged
	PKG_CONFIG_SYSROOT_DIR='$(AARCH64_ROOT)' \
	PKG_CONFIG_LIBDIR='$(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig' \
	$(MAKE) MACHINES= BUILD=$(AARCH64) DESTDIR=$(AARCH64)/staged CC_FOR_BUILD='$(CC)' \
		CC='aarch64-linux-gnu-gcc --sysroot=$(AARCH64_ROOT)' \
		AR=aarch64-linux-gnu-ar OBJCOPY=aarch64-linux-gnu-objcopy \
		install $(AARCH64)/tests/confinement/hostile.so
