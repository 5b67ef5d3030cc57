FUZZ_SOURCES_gateway_policy = tests/fuzz/input.c
FUZZ_LIBS_gateway_policy = $(POLICY_LIBS)
