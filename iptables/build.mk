# What the supervisor needs to confirm the rules.
FIREWALL_PROBE_SOURCES := iptables/probe.c iptables/resolvers.c iptables/datagram.c \
	iptables/hold.c iptables/keeper_socket.c

# The one program that links libnftables.
KEEPER_SOURCES := $(wildcard iptables/keeper/*.c) iptables/keeper_socket.c iptables/resolver_copy.c

$(BUILD)/libexec/keeper: $(call objects,$(KEEPER_SOURCES)) $(call archives,os policy base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -lnftables -lbsd

UNITDIR ?= $(PREFIX)/lib/systemd/system
FIREWALL_UNIT := mcp-switchboard-firewall

$(BUILD)/$(FIREWALL_UNIT).service: iptables/$(FIREWALL_UNIT).service.in $(BUILD)/settings
	sed 's|@BINDIR@|$(BINDIR)|' $< >$@

ALL += $(BUILD)/libexec/keeper $(BUILD)/$(FIREWALL_UNIT).service
INSTALL += install-iptables

install-iptables: $(BUILD)/$(FIREWALL_UNIT).service iptables/$(FIREWALL_UNIT).path \
		$(BUILD)/libexec/keeper
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) $(filter %.service %.path,$^)
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $(BUILD)/libexec/keeper
