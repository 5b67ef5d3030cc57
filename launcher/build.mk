# The setuid program, with what it takes from the policy archive.
LAUNCHER_SOURCES := $(filter-out launcher/receive.c,$(wildcard launcher/*.c))
SUPERVISOR_SOURCES := $(wildcard launcher/supervisor/*.c) launcher/receive.c launcher/audit.c
BUILDER_SOURCES := $(wildcard launcher/builder/*.c) launcher/receive.c launcher/audit.c \
	launcher/processor.c loader/status.c
TRIAL_SOURCES := launcher/trial/main.c launcher/inheritance.c launcher/handoff.c launcher/spawn.c \
	launcher/builder/namespaces.c loader/status.c

$(BUILD)/bin/launcher: $(call objects,$(LAUNCHER_SOURCES)) $(POLICY_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -Wl,-Bstatic $(POLICY_LIBS) -lcap -Wl,-Bdynamic

# These two are static: they start sooner, and an idle supervisor takes less memory.
$(BUILD)/libexec/supervisor: $(call objects,$(SUPERVISOR_SOURCES) $(FIREWALL_PROBE_SOURCES)) \
		$(POLICY_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ $(POLICY_LIBS) -lmd

$(BUILD)/libexec/builder: $(call objects,$(BUILDER_SOURCES)) $(POLICY_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ $(POLICY_LIBS) -lmd

$(BUILD)/libexec/trial: $(call objects,$(TRIAL_SOURCES)) $(POLICY_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ $(POLICY_LIBS)

LAUNCHER_HELPERS := $(addprefix $(BUILD)/libexec/,supervisor builder trial)
ALL += $(BUILD)/bin/launcher $(LAUNCHER_HELPERS)
INSTALL += install-launcher

# Provisioning gives the launcher its group and setuid bit. It is not stripped.
install-launcher: $(BUILD)/bin/launcher $(LAUNCHER_HELPERS)
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $(LAUNCHER_HELPERS)
	install -D -m 750 $< $(DESTDIR)$(BINDIR)/launcher
