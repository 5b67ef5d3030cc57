FUZZ_SOURCES_gateway_message = $(addprefix gateway/server/,message.c eras.c failure.c)
FUZZ_LIBS_gateway_message = -ljansson
