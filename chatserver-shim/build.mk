# `switchboard` links these too, with lib/mcp/ and lib/base/. Only the chatshim_ functions leave the
# shared library.
CHATSHIM_SOURCES := $(wildcard chatserver-shim/*.c)
CHATSHIM_LIBS := -ljansson -pthread
CHATSHIM_SONAME := libchatshim.so.0
CHATSHIM_LIBRARY := $(BUILD)/lib/$(CHATSHIM_SONAME)

CHATSHIM_PRODUCTS := $(CHATSHIM_LIBRARY) $(BUILD)/lib/pkgconfig/chatshim.pc \
	$(BUILD)/bin/chatserver-shim $(BUILD)/libexec/pool-check

ALL += $(CHATSHIM_PRODUCTS)
INSTALL += install-shim

$(CHATSHIM_LIBRARY): $(call objects,$(CHATSHIM_SOURCES)) $(call archives,mcp base) \
		chatserver-shim/chatshim.map
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,-soname,$(CHATSHIM_SONAME),--no-undefined \
		-Wl,--version-script=chatserver-shim/chatshim.map $(filter %.o %.a,$^) $(CHATSHIM_LIBS) -o $@

$(BUILD)/lib/pkgconfig/chatshim.pc: chatserver-shim/chatshim.pc.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' $< >$@

$(BUILD)/bin/chatserver-shim: \
		$(call objects,chatserver-shim/programs/chatserver-shim.c $(CHATSHIM_SOURCES)) \
		$(call archives,mcp base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ $(CHATSHIM_LIBS) -o $@

$(BUILD)/libexec/pool-check: $(call objects,chatserver-shim/programs/pool-check.c) \
		$(call archives,policy base)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ $(POLICY_LIBS) -o $@

install-shim: $(CHATSHIM_PRODUCTS)
	install -D -m 755 -t $(DESTDIR)$(LIBEXEC_ROOT) $(BUILD)/libexec/pool-check
	install -D -m 755 -t $(DESTDIR)$(BINDIR) $(BUILD)/bin/chatserver-shim
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(CHATSHIM_LIBRARY)
	ln -sf $(CHATSHIM_SONAME) $(DESTDIR)$(LIBDIR)/libchatshim.so
	install -D -m 644 -t $(DESTDIR)$(LIBDIR)/pkgconfig $(BUILD)/lib/pkgconfig/chatshim.pc
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR) chatserver-shim/chatshim.h
