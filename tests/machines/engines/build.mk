ifeq ($(shell uname -m),x86_64)
MACHINE_PRODUCTS += $(DEBIAN12_GUEST) $(IMAGE_ARCHIVE)
endif
