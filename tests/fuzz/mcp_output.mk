FUZZ_LIBS_mcp_output := -ljansson
