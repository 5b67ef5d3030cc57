FUZZ_SOURCES_arguments = tests/fuzz/input.c launcher/request.c
FUZZ_LIBS_arguments = $(POLICY_LIBS)
