INSTALL += install-import

install-import:
	install -D -m 644 admin/import/toml_bridge.py $(DESTDIR)$(DATADIR)/toml_bridge.py
