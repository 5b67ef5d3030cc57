#include "launcher/builder/egress.h"

#include "loader/status.h"

void egress_start(struct launch *launch)
{
    status_die("%s: [egress] is not supported; remove the section", launch->manifest.ini.path);
}
