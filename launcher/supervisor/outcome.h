/* Words for how a launch ended. */
#pragma once

#include "launcher/supervisor/watch.h"

struct outcome {
    int exit_code;
    bool is_news; /* the caller is told, and not only the audit trail */
    char text[LINE_SIZE];
};

void outcome_judge(const struct report *report, bool was_out_of_memory, struct outcome *outcome);
