FUZZ_SOURCES_gateway_token = $(addprefix gateway/server/,token.c failure.c)
FUZZ_LIBS_gateway_token = -ljose -ljansson -lcrypto -lbsd
