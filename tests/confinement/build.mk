TEST_PRODUCTS += $(BUILD)/tests/unit/filter

$(BUILD)/loader/filter/for_%.c: $(FILTER_GENERATOR)
	$< $* $* >$@

$(BUILD)/tests/unit/filter: $(BUILD)/loader/filter/for_x86_64.o $(BUILD)/loader/filter/for_aarch64.o \
		$(call sanitized,tests/confinement/filter_test.c loader/filter/table.c lib/wire/filter.c)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka -lseccomp -o $@

CONFINEMENT := $(BUILD)/tests/confinement
TEST_PRODUCTS += $(CONFINEMENT)/hostile.so $(CONFINEMENT)/threads-go $(CONFINEMENT)/threads-rust

$(CONFINEMENT)/hostile.so: $(call objects,$(wildcard tests/confinement/hostile_plugin/*.c)) $(SDK_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,-z,defs $^ -ljansson -o $@

$(CONFINEMENT)/threads-go: tests/confinement/threads.go
	CGO_ENABLED=0 GOPROXY=off GOCACHE=$(abspath $(CONFINEMENT))/go-cache go build -o $@ $<

$(CONFINEMENT)/threads-rust: tests/confinement/threads.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc --edition=2021 -o $@ $<

TEST_PRODUCTS += $(CONFINEMENT)/inject $(addprefix $(CONFINEMENT)/loader-without-,rlimits landlock seccomp)

$(CONFINEMENT)/inject: $(call objects,tests/confinement/inject.c)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $^ -o $@

$(CONFINEMENT)/loader-without-%: $(LOADER_OBJECTS) \
		$(call objects,loader/library.c tests/confinement/without_layer.c) $(LOADER_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) $(filter-out $(call objects,loader/$*.c),$^) $(LOADER_LIBS) -o $@
