SDK_SOURCES := $(wildcard plugins/sdk/*.c)
# Without the file that takes over the standard streams of any program that holds it.
SDK_CORE_SOURCES := $(filter-out %/standard_streams.c,$(SDK_SOURCES))
SDK_ARCHIVE := $(BUILD)/lib/libmcp-plugin.a
EXAMPLES := $(patsubst plugins/examples/%.c,$(BUILD)/plugins/%.so,$(wildcard plugins/examples/*.c))

ALL += $(SDK_ARCHIVE) $(BUILD)/lib/mcp-plugin.pc $(EXAMPLES)
INSTALL += install-plugins

# A plugin that takes the SDK in still exports nothing but mcp_main.
$(call objects,$(SDK_SOURCES)): EXTRA_CFLAGS := -fvisibility=hidden

# One object with all that it needs of lib/mcp/ and lib/base/, whose names are made local so that they
# cannot clash with a plugin's own.
OBJCOPY ?= objcopy
$(BUILD)/objects/plugins/sdk.o: $(call objects,$(SDK_CORE_SOURCES)) $(call archives,mcp base)
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='mcp_*' $@

$(SDK_ARCHIVE): $(BUILD)/objects/plugins/sdk.o $(call objects,plugins/sdk/standard_streams.c)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/lib/mcp-plugin.pc: plugins/sdk/mcp-plugin.pc.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' $< >$@

$(BUILD)/plugins/hash.so: PLUGIN_LIBS := -lmd
$(BUILD)/plugins/weather.so: PLUGIN_LIBS := -lcurl
$(BUILD)/plugins/finance.so: PLUGIN_LIBS := -lpq

$(EXAMPLES): $(BUILD)/plugins/%.so: $(BUILD)/objects/plugins/examples/%.o $(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,-z,defs -o $@ $^ $(PLUGIN_LIBS) -ljansson

install-plugins: $(SDK_ARCHIVE) $(BUILD)/lib/mcp-plugin.pc $(EXAMPLES)
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR) plugins/sdk/mcp-plugin.h
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(SDK_ARCHIVE)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR)/pkgconfig $(BUILD)/lib/mcp-plugin.pc
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/examples $(EXAMPLES) \
		$(wildcard plugins/examples/*.ini plugins/examples/*.sql)
