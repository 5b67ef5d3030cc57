# The setuid program, with what it takes from the archives.
LAUNCHER_SOURCES := $(wildcard launcher/*.c)
SUPERVISOR_SOURCES := $(wildcard launcher/supervisor/*.c)
BUILDER_SOURCES := $(wildcard launcher/builder/*.c)
TRIAL_SOURCES := launcher/trial/main.c launcher/inheritance.c launcher/spawn.c \
	launcher/builder/namespaces.c
LAUNCHER_ARCHIVES := $(call archives,plan wire policy base)

$(BUILD)/bin/launcher: $(call objects,$(LAUNCHER_SOURCES)) $(LAUNCHER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -Wl,-Bstatic $(POLICY_LIBS) -lcap -Wl,-Bdynamic

# These two are static: they start sooner, and an idle supervisor takes less memory.
$(BUILD)/libexec/supervisor: $(call objects,$(SUPERVISOR_SOURCES) $(FIREWALL_PROBE_SOURCES)) \
		$(LAUNCHER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ $(POLICY_LIBS) -lmd

$(BUILD)/libexec/builder: $(call objects,$(BUILDER_SOURCES)) $(LAUNCHER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ $(POLICY_LIBS) -lmd -lhogweed -lnettle -lgmp

$(BUILD)/libexec/trial: $(call objects,$(TRIAL_SOURCES)) $(LAUNCHER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ $(POLICY_LIBS)

$(BUILD)/libexec/visit: $(LAUNCHER_ARCHIVES) \
		$(call objects,launcher/visit/main.c $(filter-out %/main.c,$(LAUNCHER_SOURCES)))
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(POLICY_LIBS) -lcap

LAUNCHER_HELPERS := $(addprefix $(BUILD)/libexec/,supervisor builder trial visit)
ALL += $(BUILD)/bin/launcher $(LAUNCHER_HELPERS)
INSTALL += install-launcher

# Provisioning gives the launcher its group and setuid bit. It is not stripped.
install-launcher: $(BUILD)/bin/launcher $(LAUNCHER_HELPERS)
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $(LAUNCHER_HELPERS)
	install -D -m 750 $< $(DESTDIR)$(BINDIR)/launcher
