MAN_PAGES := $(patsubst docs/%.in,$(BUILD)/%,$(wildcard docs/man/*.in))
COMPLETION_DIR = $(DESTDIR)$(PREFIX)/share/bash-completion/completions

$(BUILD)/man/%: docs/man/%.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed -e 's|@VERSION@|$(VERSION)|' -e 's|@PREFIX@|$(PREFIX)|' $< >$@

ALL += $(MAN_PAGES)
INSTALL += install-docs

# bash-completion loads a file by the command's name, and this one serves all three.
install-docs: $(MAN_PAGES) docs/completion.bash
	for section in 1 5 8; do \
		install -D -m 644 -t $(DESTDIR)$(MANDIR)/man$$section $(BUILD)/man/*.$$section || exit; \
	done
	install -D -m 644 docs/completion.bash $(COMPLETION_DIR)/switchboard
	ln -sf switchboard $(COMPLETION_DIR)/launcher
	ln -sf switchboard $(COMPLETION_DIR)/chatserver-shim
