FUZZ_SOURCES_arguments = tests/fuzz/input.c launcher/request.c $(POLICY_SOURCES)
FUZZ_LIBS_arguments = $(POLICY_LIBS)
