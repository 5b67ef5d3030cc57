FUZZ_SOURCES_client_config := $(addprefix admin/import/,client_config.c \
	relaxed_json.c replacement.c server.c server_command.c server_docker.c) admin/sources/strings.c
FUZZ_LIBS_client_config := $(POLICY_LIBS) -ljansson
