/* The part of lib/policy/site_proxy.h that is for connecting through the site's proxy. */
#include "lib/policy/site_proxy.h"

#include "lib/policy/text.h"

#include <string.h>

enum {
    LONGEST_LOGIN = 1024
};

bool site_proxy_skips(const struct site_proxy *site, const char *host)
{
    return egress_matches(&site->direct_names, host, SITE_PROXY_DEFAULT_PORT);
}

bool site_proxy_read_login(struct arena *arena, int descriptor, const char *path,
                           const char **login, struct problem *problem)
{
    struct text text;
    char *line;
    size_t count = 0;

    if (!text_read(arena, descriptor, path, &text, problem))
        return false;
    for (;;) {
        if (!text_next_line(&text, &line, problem))
            return false;
        if (line == NULL)
            break;
        if (*line != '\0' && *line != '#') {
            *login = line;
            count++;
        }
    }
    if (count != 1 || strchr(*login, ':') == NULL || strlen(*login) > LONGEST_LOGIN)
        return problem_set(problem,
                           "%s is not valid; write one line of at most %d bytes: "
                           "USER:PASSWORD",
                           path, LONGEST_LOGIN);
    return true;
}
