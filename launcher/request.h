/* What a caller asks for. Names are all that it can pass. */
#pragma once

#include "policy/name.h"
#include "policy/problem.h"

enum action {
    ACTION_LAUNCH,
    ACTION_HELP,
    ACTION_VERSION,
};

/* Even after a refusal, each name is valid or empty. */
struct request {
    enum action action;
    char profile[NAME_SIZE];
    char plugin[NAME_SIZE];
    char instance[NAME_SIZE];
    bool verbose;
};

#define REQUEST_USAGE "launcher --profile=NAME --plugin=NAME [--instance=NAME] [--verbose]"

/* argc may be 0. */
bool request_parse(int argc, char *const argv[], struct request *request, struct problem *problem);
