FUZZ_SOURCES_secrets = tests/fuzz/input.c $(POLICY_SOURCES)
FUZZ_LIBS_secrets = $(POLICY_LIBS)
