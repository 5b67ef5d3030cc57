# The setuid program, with what it takes from the archives.
LAUNCHER_SOURCES := $(wildcard launcher/*.c)
LAUNCH_ARCHIVES := $(call archives,plan wire policy base)

$(BUILD)/bin/launcher: $(call objects,$(LAUNCHER_SOURCES)) $(LAUNCH_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -Wl,-Bstatic -lbsd -lcap -Wl,-Bdynamic

ALL += $(BUILD)/bin/launcher
INSTALL += install-launcher

# Provisioning gives the launcher its group and setuid bit. It is not stripped.
install-launcher: $(BUILD)/bin/launcher
	install -D -m 750 $< $(DESTDIR)$(BINDIR)/launcher
