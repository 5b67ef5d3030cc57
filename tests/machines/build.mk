# The slow tests. A folder here may have a packages.txt, and a build.mk that adds to
# MACHINE_PRODUCTS. tests/run sets MACHINES to the folders whose tests it is about to run.
MACHINES ?=
MACHINE_FOLDERS := $(addprefix tests/machines/,$(MACHINES))
include $(sort $(wildcard $(MACHINE_FOLDERS:%=%/build.mk)))

.PHONY: test-machines machine-packages machine-products
test-machines:
	@setup/install-packages setup/packages.txt $(TEST_PACKAGES)
	@BUILD=$(BUILD) tests/run tests/machines

machine-packages:
	@setup/install-packages /dev/null $(wildcard tests/machines/packages.txt \
		$(MACHINE_FOLDERS:%=%/packages.txt))

machine-products: $(MACHINE_PRODUCTS)
