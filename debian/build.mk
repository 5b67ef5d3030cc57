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
