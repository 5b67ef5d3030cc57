MACHINE_PRODUCTS += debian13-root

.PHONY: debian13-root
debian13-root:
	tests/machines/debian13/fetch
