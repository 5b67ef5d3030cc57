FUZZ_SOURCES_profile = tests/fuzz/input.c $(POLICY_SOURCES)
FUZZ_LIBS_profile = $(POLICY_LIBS)
