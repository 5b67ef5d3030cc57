/* The host's public tables in /etc, with which a program behaves in the jail as it does outside.
 * None holds a secret or names an account, which rules out gitconfig, npmrc, pip.conf and
 * machine-id. A grant may take the place of any. */
#include "lib/plan/parts.h"
#include "lib/policy/path.h"
#include "lib/policy/reach.h"
#include "lib/policy/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HOSTS_FILE "/etc/hosts"

/* clang-format off */
static const char *const short_tables[] = {
    /* The C library */
    "/etc/protocols", "/etc/rpc", "/etc/networks",
    "/etc/host.conf", "/etc/gai.conf",      /* the order of a name's addresses */
    "/etc/locale.alias", "/etc/timezone",
    /* Which system this is */
    "/etc/debian_version", "/etc/lsb-release",
    /* Local settings of libmagic, libpaper and shells */
    "/etc/magic", "/etc/papersize", "/etc/shells",
};

static const char *const tables[] = {
    "/etc/os-release",
    "/etc/mime.types",                      /* for Python, Go and Java */
    /* The versions and ciphers that TLS may use */
    "/etc/ssl/openssl.cnf", "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies",
    /* Drawing */
    "/etc/fonts",
    "/etc/ImageMagick-6", "/etc/ImageMagick-7", /* the formats that it must refuse */
    /* Runtimes */
    "/etc/chromium.d",                      /* Debian's flags; /etc/chromium may hold a token */
    "/etc/dotnet", "/etc/terminfo",
};

static const struct node made_up[] = {
    /* The host's may name services that no jail reaches. */
    {NODE_FILE,    ACCESS_INHERITED, "/etc/nsswitch.conf", "hosts: files dns\n",  false, NULL},
    {NODE_FILE,    ACCESS_INHERITED, "/etc/hostname",      PLAN_HOST_NAME "\n",   false, NULL},
    {NODE_SYMLINK, ACCESS_INHERITED, "/etc/mtab",          "../proc/self/mounts", false, NULL},
};
/* clang-format on */

static bool is_granted(const struct manifest *manifest, const char *path)
{
    for (const struct grant *grant = manifest->grants;
         grant < manifest->grants + manifest->grant_count; grant++)
        if (path_is_within(path, grant->inside) || path_is_within(grant->inside, path))
            return true;
    return false;
}

/* Debian's Python loads its sitecustomize.py from /etc/python3.N. */
static bool add_python_folder(const struct planner *planner)
{
    char version[32] = "";

    if (readlink("/usr/bin/python3", version, sizeof version - 1) <= 0 || strchr(version, '/'))
        return true;

    const char *path = path_join(planner->arena, "/etc", version);

    return is_granted(planner->input->manifest, path) || plan_host_path(planner, path);
}

bool plan_tables(const struct planner *planner)
{
    const struct manifest *manifest = planner->input->manifest;

    for (size_t i = 0; i < COUNT(made_up); i++)
        if (!is_granted(manifest, made_up[i].inside))
            plan_add_node(planner->arena, planner->plan, made_up[i]);
    for (size_t i = 0; i < COUNT(short_tables); i++)
        if (!is_granted(manifest, short_tables[i]))
            plan_host_copy(planner, short_tables[i]);
    for (size_t i = 0; i < COUNT(tables); i++)
        if (!is_granted(manifest, tables[i]) && !plan_host_path(planner, tables[i]))
            return false;
    return add_python_folder(planner);
}

static bool reaches_on_some_port(const struct profile *profile, int family, const uint8_t *address)
{
    bool reaches = reach_permits(profile, family, address, 443, PLACE_ELSEWHERE);

    for (size_t i = 0; i < profile->port_count && !reaches; i++)
        reaches = reach_permits(profile, family, address, profile->ports[i].first, PLACE_ELSEWHERE);
    for (size_t i = 0; i < profile->allow.count && !reaches; i++)
        reaches = range_contains(&profile->allow.items[i], family, address);
    return reaches;
}

static bool names_a_reachable_host(const struct profile *profile, const char *line)
{
    char typed[INET6_ADDRSTRLEN] = "";
    uint8_t address[16];
    size_t length = strcspn(line, " \t");
    int family = memchr(line, ':', length) == NULL ? AF_INET : AF_INET6;

    if (length < sizeof typed)
        memcpy(typed, line, length);
    return inet_pton(family, typed, address) == 1 && reaches_on_some_port(profile, family, address);
}

/* A jail gets only the lines for addresses on the side, LAN or internet, that its profile can
 * reach, and no comments. */
const char *plan_reachable_hosts(const struct planner *planner)
{
    int file = planner->plan->shares_network ? open(HOSTS_FILE, O_RDONLY | O_CLOEXEC) : -1;
    struct problem problem;
    struct text text;

    if (file < 0)
        return "";

    bool is_read = text_read(planner->arena, file, HOSTS_FILE, &text, &problem);
    char *kept = arena_allocate(planner->arena, is_read ? strlen(text.rest) + 2 : 1);
    char *end = kept;

    close(file);
    for (char *line;
         is_read && (is_read = text_next_line(&text, &line, &problem)) && line != NULL;) {
        line[strcspn(line, "#")] = '\0';
        if (names_a_reachable_host(planner->input->profile, line))
            end = stpcpy(stpcpy(end, line), "\n");
    }
    if (!is_read)
        list_append(planner->arena, &planner->plan->caveats,
                    arena_format(planner->arena,
                                 "the jail lacks names from the host's hosts file: %s",
                                 problem.text));
    return kept;
}
