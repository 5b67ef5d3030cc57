FUZZ_SOURCES_sdk := $(SDK_CORE_SOURCES) tests/plugins/showcase.c
FUZZ_LIBS_sdk := -ljansson
