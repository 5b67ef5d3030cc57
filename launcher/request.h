/* What a caller asks for. Names are all that it can pass. */
#pragma once

#include "wire/audit.h"

#define REQUEST_USAGE "launcher --profile=NAME --plugin=NAME [--instance=NAME] [--verbose]"

/* argc may be 0. */
bool request_parse(int argc, char *const argv[], struct request *request, struct problem *problem);
