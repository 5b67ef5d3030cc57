RECORD_UNIT := mcp-switchboard-prune
RECORD_SCHEDULES := $(addprefix $(BUILD)/record/$(RECORD_UNIT),.service .cron)

$(RECORD_SCHEDULES): $(BUILD)/record/%: admin/record/%.in $(BUILD)/settings
	@mkdir -p $(@D)
	sed 's|@BINDIR@|$(BINDIR)|g' $< >$@

ALL += $(RECORD_SCHEDULES)
INSTALL += install-record

install-record: $(RECORD_SCHEDULES) admin/record/$(RECORD_UNIT).timer
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) $(filter-out %.cron,$^)
	install -D -m 644 $(filter %.cron,$^) $(DESTDIR)$(DATADIR)/cron/mcp-switchboard
