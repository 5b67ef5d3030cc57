ADMIN_SOURCES := $(wildcard admin/*.c admin/*/*.c)
ADMIN_OBJECTS = $(call objects,$(ADMIN_SOURCES) $(wildcard iptables/*.c) $(CHATSHIM_SOURCES) \
	launcher/owned.c)

$(BUILD)/bin/switchboard: $(ADMIN_OBJECTS) $(call archives,mcp plan wire os policy base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ $(POLICY_LIBS) -ljansson -lseccomp -lmd -ldw -lelf -pthread

ALL += $(BUILD)/bin/switchboard
INSTALL += install-admin

install-admin: $(BUILD)/bin/switchboard
	install -D -m 755 $< $(DESTDIR)$(BINDIR)/switchboard

include $(wildcard admin/*/build.mk)
