# The QEMU guest: Debian's kernel package, unpacked here and never installed, and an initramfs.
GUEST := $(BUILD)/tests/guest

ifeq ($(shell uname -m),x86_64)
TEST_PRODUCTS += $(GUEST)/initramfs
endif

$(GUEST)/vmlinux: tests/guest/unpack-kernel
	$< $(@D)

$(GUEST)/initramfs: tests/guest/make-initramfs tests/guest/init $(GUEST)/vmlinux
	$< $(@D)

# The booted guests of tests/machines. A folder there that wants the fixture `machine` adds
# $(DEBIAN12_GUEST) to MACHINE_PRODUCTS, and may list further packages in a guest-packages.txt.
DEBIAN12_GUEST := debian12-disk
GUEST_PACKAGE := $(GUEST)/mcp-switchboard.deb

$(GUEST_PACKAGE): $(PLAIN_PACKAGE)
	install -D -m 644 $< $@

.PHONY: debian12-disk aarch64-disk
debian12-disk: $(GUEST_PACKAGE)
	dpkg-deb --field $< Depends | tr , '\n' >$(GUEST)/depends.txt
	tests/guest/debian12/make-disk setup/packages.txt $(GUEST)/depends.txt \
		$(wildcard $(MACHINE_FOLDERS:%=%/guest-packages.txt))

aarch64-disk:
	tests/guest/aarch64/make-disk
