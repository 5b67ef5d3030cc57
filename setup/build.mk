SETUP_FILES := $(BUILD)/setup/provision $(BUILD)/setup/apparmor $(BUILD)/setup/userdel-hook

ALL += $(SETUP_FILES)
INSTALL += install-setup

$(SETUP_FILES): $(BUILD)/setup/%: setup/%.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed -e 's|@BINDIR@|$(BINDIR)|' -e 's|@DATADIR@|$(DATADIR)|' -e 's|@UNITDIR@|$(UNITDIR)|' \
		-e 's|@LIBEXEC_ROOT@|$(LIBEXEC_ROOT)|' $< >$@

install-setup: $(SETUP_FILES)
	install -D -m 755 $(BUILD)/setup/provision $(DESTDIR)$(LIBEXEC_ROOT)/provision
	install -D -m 644 $(BUILD)/setup/apparmor $(DESTDIR)$(DATADIR)/apparmor/mcp-switchboard
	install -D -m 755 $(BUILD)/setup/userdel-hook $(DESTDIR)$(DATADIR)/userdel-hook
