$(BUILD)/tests/gateway/confined: $(call objects,tests/gateway/confined.c) $(call archives,os base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -lseccomp -lbsd

TEST_PRODUCTS += $(BUILD)/tests/gateway/confined
