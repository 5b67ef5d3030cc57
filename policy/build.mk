POLICY_SOURCES := $(wildcard policy/*.c)
POLICY_ARCHIVE := $(BUILD)/libpolicy.a
POLICY_LIBS := -liniparser -lbsd

$(POLICY_ARCHIVE): $(call objects,$(POLICY_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^
