FUZZ_LIBS_mcp_json := -ljansson
