# The packages are built from a copy, since dpkg-buildpackage writes into and above its source.
DEB_SOURCE := $(BUILD)/deb/mcp-switchboard-$(VERSION)

.PHONY: deb
deb:
	@setup/install-packages setup/packages.txt debian/packages.txt
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_SOURCE)
	cp -R $(filter-out build tests $(BUILD),$(wildcard *)) $(DEB_SOURCE)
	cd $(DEB_SOURCE) && umask 022 && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	rm -rf $(DEB_SOURCE)
	@ls $(BUILD)/deb/*.deb

# The main package, not compressed, for the image and the tests' guests.
PLAIN_PACKAGE := $(BUILD)/mcp-switchboard.deb

$(PLAIN_PACKAGE): $(ALL) $(wildcard debian/* setup/* profiles/* plugins/recipes/*)
	DEB_BUILD_OPTIONS=noautodbgsym DPKG_DEB_COMPRESSOR_TYPE=none \
		$(MAKE) MACHINES= deb >$@.log 2>&1 || { tail -n 30 $@.log && exit 1; }
	cp $(BUILD)/deb/mcp-switchboard_*.deb $@
