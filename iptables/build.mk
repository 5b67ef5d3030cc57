# What firewall_permits and firewall_confirm need, beside $(POLICY_ARCHIVE).
FIREWALL_REACH_SOURCES := iptables/ranges.c iptables/reach.c
FIREWALL_PROBE_SOURCES := $(FIREWALL_REACH_SOURCES) iptables/probe.c iptables/resolvers.c \
	iptables/token.c

UNITDIR ?= $(PREFIX)/lib/systemd/system
FIREWALL_UNIT := mcp-switchboard-firewall

$(BUILD)/$(FIREWALL_UNIT).service: iptables/$(FIREWALL_UNIT).service.in $(BUILD)/settings
	sed 's|@BINDIR@|$(BINDIR)|' $< >$@

ALL += $(BUILD)/$(FIREWALL_UNIT).service
INSTALL += install-iptables

install-iptables: $(BUILD)/$(FIREWALL_UNIT).service iptables/$(FIREWALL_UNIT).path
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) $^
