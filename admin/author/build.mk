# `switchboard try --trace` judges calls by the very program that the loader installs.
$(BUILD)/bin/switchboard: $(FILTER_PROGRAM_OBJECT)

TEMPLATES := $(patsubst admin/author/templates/%.in,$(BUILD)/templates/%,\
	$(wildcard admin/author/templates/*.in))

ALL += $(TEMPLATES)
INSTALL += install-templates

$(BUILD)/templates/%: admin/author/templates/%.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed 's|@LIBDIR@|$(LIBDIR)|' $< >$@

install-templates: $(TEMPLATES)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/templates $^
