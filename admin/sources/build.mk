INSTALL += install-sources

install-sources:
	install -D -m 644 admin/sources/python_steps.py $(DESTDIR)$(DATADIR)/python_steps.py
