include loader/filter/build.mk

LOADER_SOURCES := loader/main.c loader/rlimits.c loader/landlock.c \
	loader/seccomp.c loader/disk_filter.c loader/init.c loader/plugin.c
LOADER_OBJECTS = $(call objects,$(LOADER_SOURCES)) $(FILTER_PROGRAM_OBJECT)
LOADER_ARCHIVES := $(call archives,wire os base)
# Each shared library would add to every launch, and stand in the way of a plugin's own.
LOADER_LIBS := -Wl,-Bstatic -lbsd -lmd -Wl,-Bdynamic

$(BUILD)/libexec/loader: $(LOADER_OBJECTS) $(call objects,loader/library.c) $(LOADER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ $(LOADER_LIBS)

$(BUILD)/libexec/loader-static: $(LOADER_OBJECTS) $(call objects,loader/command.c) $(LOADER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ -lbsd

ALL += $(BUILD)/libexec/loader $(BUILD)/libexec/loader-static
INSTALL += install-loader

install-loader: $(BUILD)/libexec/loader $(BUILD)/libexec/loader-static
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $^
