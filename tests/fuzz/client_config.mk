FUZZ_SOURCES_client_config := $(POLICY_SOURCES) $(addprefix admin/sources/,client_config.c \
	relaxed_json.c replacement.c server.c server_command.c server_docker.c strings.c)
FUZZ_LIBS_client_config := $(POLICY_LIBS) -ljansson
