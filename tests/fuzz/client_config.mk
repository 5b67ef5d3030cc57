FUZZ_SOURCES_client_config := $(addprefix admin/import/,client_config.c \
	relaxed_json.c replacement.c server.c command_line.c docker_run.c) \
	admin/sources/json_fields.c admin/sources/request.c admin/store/hiding.c
FUZZ_LIBS_client_config := $(POLICY_LIBS) -ljansson
