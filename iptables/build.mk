# What the supervisor needs to confirm the rules.
FIREWALL_PROBE_SOURCES := iptables/probe.c iptables/resolvers.c iptables/datagram.c

UNITDIR ?= $(PREFIX)/lib/systemd/system
FIREWALL_UNIT := mcp-switchboard-firewall

$(BUILD)/$(FIREWALL_UNIT).service: iptables/$(FIREWALL_UNIT).service.in $(BUILD)/settings
	sed 's|@BINDIR@|$(BINDIR)|' $< >$@

ALL += $(BUILD)/$(FIREWALL_UNIT).service
INSTALL += install-iptables

install-iptables: $(BUILD)/$(FIREWALL_UNIT).service iptables/$(FIREWALL_UNIT).path
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) $^
