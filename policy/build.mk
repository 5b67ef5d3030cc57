POLICY_SOURCES := $(wildcard policy/*.c)
POLICY_ARCHIVE := $(BUILD)/libpolicy.a
POLICY_LIBS := -liniparser -lbsd

$(POLICY_ARCHIVE): $(call objects,$(POLICY_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^

INSTALL += install-profiles

install-profiles:
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/profiles profiles/*.ini
