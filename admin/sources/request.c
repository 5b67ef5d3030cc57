#include "admin/sources/request.h"

#include "base/strings.h"

#include <string.h>

bool reference_has_secret(const char *reference)
{
    for (const char *at = strstr(reference, "://"); at != NULL; at = strstr(at + 1, "://")) {
        const char *host = at + strlen("://");
        /* An image's digest follows an @ too. */
        const char *end = host + strcspn(host, "/@ ");

        if ((*end == '@' && !string_starts_with(end, "@sha256:")) || strchr(host, '?') != NULL)
            return true;
    }
    return false;
}
