# The folders that programs share. Each is an archive, of which a program takes only what it calls.
# A folder stands before those that it uses, as the linker wants them.
SHARED_FOLDERS := mcp plan wire os policy base

POLICY_LIBS := -liniparser -lbsd

# $(call archives,FOLDERS[,KIND]) names their archives. KIND is objects, sanitized or fuzzed.
archives = $(patsubst %,$(BUILD)/$(or $(2),objects)/%.a,$(filter $(1),$(SHARED_FOLDERS)))

# With the folder as a prerequisite, the object of a deleted source leaves the archive.
define archive_rule
$(BUILD)/$(2)/$(1).a: $(patsubst %.c,$(BUILD)/$(2)/%.o,$(wildcard lib/$(1)/*.c)) lib/$(1)/.
	@mkdir -p $$(@D)
	rm -f $$@
	$$(AR) rcs $$@ $$(filter %.o,$$^)
endef
$(foreach kind,objects sanitized fuzzed,$(foreach folder,$(SHARED_FOLDERS),\
	$(eval $(call archive_rule,$(folder),$(kind)))))
