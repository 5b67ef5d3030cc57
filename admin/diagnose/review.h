/* Looks over every policy file and every plugin's files. */
#pragma once

#include "admin/diagnose/report.h"

void review_policy(struct report *report);
