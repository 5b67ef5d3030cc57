SHIM_TEST_OBJECTS := $(call sanitized,tests/shim/puppet.c $(CHATSHIM_SOURCES)) \
	$(call archives,mcp base,sanitized)
SHIM_UNIT_TESTS := $(BUILD)/tests/unit/chatshim-protocol $(BUILD)/tests/unit/chatshim-host
SHIM_POOL_HOST := $(BUILD)/tests/shim/pool-host
TEST_PRODUCTS += $(SHIM_UNIT_TESTS) $(SHIM_POOL_HOST) $(BUILD)/tests/shim/openssh/usr/sbin/sshd

$(SHIM_UNIT_TESTS): $(BUILD)/tests/unit/chatshim-%: $(BUILD)/sanitized/tests/shim/%_test.o
$(SHIM_POOL_HOST): $(call sanitized,tests/shim/pool_host.c)
$(SHIM_UNIT_TESTS) $(SHIM_POOL_HOST): $(SHIM_TEST_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(filter %.o,$^) $(filter %.a,$^) $(CHATSHIM_LIBS) -lcmocka -o $@

# Installing the server would add a user to this machine and start a service on it.
$(BUILD)/tests/shim/openssh/usr/sbin/sshd: tests/shim/unpack-packages
	$< $(BUILD)/tests/shim/openssh openssh-server libwrap0
	touch $@
