#include "policy/plan_egress.h"

bool plan_egress(const struct planner *planner)
{
    const struct ini_entry *entry = ini_find(&planner->input->manifest->ini, "egress", NULL);

    return entry == NULL ||
           ini_refuse(entry, planner->problem, "[egress] is not supported; remove the section");
}
