INSTALL += install-profiles

install-profiles:
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/profiles profiles/*.ini
