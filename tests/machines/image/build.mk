MACHINE_PRODUCTS += $(IMAGE_ARCHIVE) image-base

.PHONY: image-base
image-base: $(IMAGE_ARCHIVE)
	tests/machines/image/make-base
