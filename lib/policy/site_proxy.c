#include "lib/policy/site_proxy.h"

#include "lib/policy/catalog.h"

#include <string.h>
#include <strings.h>

#define SCHEME "http://"

/* The value is never quoted: it may hold a password. */
static bool read_url(struct arena *arena, const char *profile_name, struct site_proxy *site,
                     struct problem *problem)
{
    const struct ini_entry *entry = site->entry;
    const char *url = entry->value;

    if (strchr(url, '@') != NULL)
        return ini_refuse(entry, problem,
                          "must hold no user or password, since everyone can read this file; put "
                          "USER:PASSWORD in %s, with mode 600",
                          catalog_proxy_login_path(arena, profile_name));
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) == 0)
        url += strlen(SCHEME);

    size_t length = strcspn(url, "/");
    const char *authority = arena_format(arena, "%.*s", (int)length, url);
    bool has_path = url[length] != '\0' && url[length + 1] != '\0';

    if (has_path || *authority == '*' ||
        !egress_parse_host(arena, authority, SITE_PROXY_DEFAULT_PORT, &site->host))
        return ini_refuse(entry, problem, "is not valid; write http://HOST:PORT");
    if (site->host.is_address) {
        range_parse(authority, &site->address);
        site->address.ports = (struct port_range){site->host.port, site->host.port};
    }
    return true;
}

static bool read_exception(struct arena *arena, const char *typed, struct site_proxy *site)
{
    struct range *range = &site->direct_ranges.items[site->direct_ranges.count];

    if (range_parse(typed, range) == NULL) {
        site->direct_ranges.count++;
        return range->ports.first == 0;
    }
    /* Other programs' no_proxy has ".corp.example". */
    if (*typed == '.')
        typed = arena_format(arena, "*%s", typed);
    return strchr(typed, ':') == NULL &&
           egress_parse_host(arena, typed, SITE_PROXY_DEFAULT_PORT,
                             &site->direct_names.items[site->direct_names.count++]);
}

static bool read_exceptions(struct arena *arena, const struct ini_entry *entry,
                            struct site_proxy *site, struct problem *problem)
{
    struct list list;

    if (!ini_check_whole(entry, problem) || !values_read_list(arena, entry, &list, problem))
        return false;
    if (list.count > 0 && site->entry == NULL)
        return ini_refuse(entry, problem, "has no effect without 'proxy'; add that, or remove it");
    site->direct_names.items = arena_allocate(arena, list.count * sizeof(struct host_pattern));
    site->direct_ranges.items = arena_allocate(arena, list.count * sizeof(struct range));
    for (size_t i = 0; i < list.count; i++)
        if (!read_exception(arena, list.items[i], site))
            return ini_refuse(entry, problem,
                              "'%.80s' is not valid; write git.corp.example, *.corp.example or "
                              "10.0.0.0/8, with no port",
                              list.items[i]);
    return true;
}

bool site_proxy_read(struct arena *arena, const struct ini *profile, const char *profile_name,
                     struct site_proxy *site, struct problem *problem)
{
    *site = (struct site_proxy){.entry = ini_find(profile, "network", "proxy")};
    if (site->entry != NULL && *site->entry->value == '\0')
        site->entry = NULL;
    if (site->entry != NULL && !read_url(arena, profile_name, site, problem))
        return false;
    return read_exceptions(arena, ini_find(profile, "network", "no_proxy"), site, problem);
}
