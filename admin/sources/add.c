#include "admin/command.h"
#include "admin/sources/sources.h"

int sources_add(const struct source_request *request)
{
    return command_fail("%s: this build cannot add published servers", request->name);
}
