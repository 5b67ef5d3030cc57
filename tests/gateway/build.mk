$(BUILD)/tests/gateway/confined: $(call objects,tests/gateway/confined.c gateway/confine.c) \
		$(call archives,base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -lseccomp -lbsd

TEST_PRODUCTS += $(BUILD)/tests/gateway/confined
