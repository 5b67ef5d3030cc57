/* Looks over every policy file and every plugin's files. */
#pragma once

#include "admin/report.h"

void review_policy(struct report *report);
