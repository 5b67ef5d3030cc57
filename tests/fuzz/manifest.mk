FUZZ_SOURCES_manifest = tests/fuzz/input.c $(POLICY_SOURCES)
FUZZ_LIBS_manifest = $(POLICY_LIBS)
