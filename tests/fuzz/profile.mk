FUZZ_SOURCES_profile = tests/fuzz/input.c
FUZZ_LIBS_profile = $(POLICY_LIBS)
