PROXY_SOURCES := $(wildcard jail/proxy/*.c)
PROXY_HTTP_SOURCES := $(patsubst %,jail/proxy/%.c,destination http_message rewrite route scrub substitution)
PROXY_PRODUCTS := $(BUILD)/libexec/proxy $(BUILD)/libexec/proxy-tls.so
PROXY_LIBS = $(LLHTTP_LIBS) -lresolv $(POLICY_LIBS)

# Debian 13 has llhttp as a library. Debian 12 has its sources, in the package node-llhttp.
ifneq ($(wildcard /usr/include/llhttp.h),)
LLHTTP_LIBS := -lllhttp
else
LLHTTP_DIR := /usr/share/llhttp
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/llhttp/%.o,api http llhttp)
LLHTTP_LIBS := $(LLHTTP_OBJECTS)
LANGUAGE += -isystem /usr/share/include/llhttp

$(BUILD)/llhttp/%.o: $(LLHTTP_DIR)/%.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(COMPILE) -w -DLLHTTP_STRICT_MODE=1 -c $< -o $@
endif

$(BUILD)/libexec/proxy: $(call objects,$(PROXY_SOURCES)) \
		$(call archives,wire policy base) | $(LLHTTP_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ $(PROXY_LIBS)

$(BUILD)/libexec/proxy-tls.so: $(call objects,$(wildcard jail/proxy/tls/*.c) jail/proxy/destination.c) \
		$(call archives,policy base)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,-z,defs,-Map=$@.map -o $@ $^ -lssl -lcrypto $(POLICY_LIBS)

ALL += $(PROXY_PRODUCTS)
INSTALL += install-proxy

install-proxy: $(PROXY_PRODUCTS)
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $^
