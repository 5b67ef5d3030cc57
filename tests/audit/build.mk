AUDIT_BUDGET := 2000
AUDITED := $(BUILD)/bin/launcher $(addprefix $(BUILD)/libexec/,supervisor builder loader)

.PHONY: audit
audit: $(AUDITED) $(FILTER_GENERATOR)
	@python3 -B tests/audit/audit.py --build=$(BUILD) --budget=$(AUDIT_BUDGET) $^
