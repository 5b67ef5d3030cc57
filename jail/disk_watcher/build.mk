# Static, as one runs beside every jail that has state.
$(BUILD)/libexec/disk-watcher: $(call objects,$(wildcard jail/disk_watcher/*.c)) $(call archives,wire base)
	@mkdir -p $(@D)
	$(LINK_STATIC) -o $@ $^ -lbsd

ALL += $(BUILD)/libexec/disk-watcher
INSTALL += install-disk-watcher

install-disk-watcher: $(BUILD)/libexec/disk-watcher
	install -D -m 755 -t $(DESTDIR)$(LIBEXECDIR) $^
