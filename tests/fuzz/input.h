/* What the targets for the policy readers share. */
#pragma once

#include "lib/base/problem.h"

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A descriptor of a file in memory that holds the input, until the next call. */
int input_file(const uint8_t *data, size_t size);

/* Aborts unless the refusal has a cause, and that cause prints as one line of plain text. */
void input_check_refusal(const struct problem *problem);
