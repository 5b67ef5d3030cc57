# The QEMU guest: Debian's kernel package, unpacked here and never installed, and an initramfs.
GUEST := $(BUILD)/tests/guest

ifeq ($(shell uname -m),x86_64)
TEST_PRODUCTS += $(GUEST)/initramfs
endif

$(GUEST)/vmlinux: tests/guest/unpack-kernel
	$< $(@D)

$(GUEST)/initramfs: tests/guest/make-initramfs tests/guest/init $(GUEST)/vmlinux
	$< $(@D)
