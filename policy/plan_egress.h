/* The part of a plan that [egress] and [credentials] change. */
#pragma once

#include "policy/plan_parts.h"

/* Runs after the variables and the system's nodes are planned, and before the grants. */
bool plan_egress(const struct planner *planner);
