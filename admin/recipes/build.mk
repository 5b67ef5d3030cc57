INSTALL += install-recipes

install-recipes:
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/recipes plugins/recipes/*.ini
