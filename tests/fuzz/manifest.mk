FUZZ_SOURCES_manifest = tests/fuzz/input.c
FUZZ_LIBS_manifest = $(POLICY_LIBS)
