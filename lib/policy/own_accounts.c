#include "lib/policy/own_accounts.h"

#include "lib/base/installed.h"
#include "lib/base/strings.h"

bool own_accounts_include(const char *name)
{
    return string_is_among(name, STRINGS(GATEWAY_USER, INSTALLER_USER, CALLERS_GROUP));
}
