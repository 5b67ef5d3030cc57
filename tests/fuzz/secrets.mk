FUZZ_SOURCES_secrets = tests/fuzz/input.c
FUZZ_LIBS_secrets = $(POLICY_LIBS)
