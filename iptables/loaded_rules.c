#include "iptables/loaded_rules.h"

#include "iptables/rules.h"
#include "lib/base/strings.h"
#include "lib/os/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define NEEDS                                                                            \
    "the firewall needs the iptables package, the kernel's netfilter modules and, in a " \
    "container, CAP_NET_ADMIN"

/* What follows the prefix, or NULL if the text does not start with it. */
static const char *after(const char *text, const char *prefix)
{
    return string_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool names_our_chain(const char *text)
{
    return text != NULL &&
           (string_starts_with(text, MAIN_CHAIN " ") || string_starts_with(text, MAIN_CHAIN "-"));
}

static void read_line(struct arena *arena, struct loaded_rules *table, const char *line)
{
    const char *chain = after(line, ":");

    if (names_our_chain(chain))
        list_append(arena, &table->chains,
                    arena_format(arena, "%.*s", (int)strcspn(chain, " "), chain));
    if (names_our_chain(after(line, "-A ")))
        list_append(arena, &table->rules, line);
    if (table->first_rule == NULL && string_starts_with(line, "-A OUTPUT "))
        table->first_rule = line;
    if (strcmp(line, "-A " MAIN_JUMP) == 0)
        table->jumps++;
}

static bool run_iptables(struct arena *arena, const char *const *command, const char *input,
                         struct list *lines, struct problem *problem)
{
    const struct process process = {
        .argv = command,
        .environment = process_system_environment,
        .input = input,
        .output = PROCESS_CAPTURE_ALL,
        .errors = PROCESS_CAPTURE,
    };
    struct process_result result;

    if (!process_run(arena, &process, &result, problem))
        return problem_set(problem, "%s; " NEEDS, arena_format(arena, "%s", problem->text));
    if (result.code != 0) {
        struct list complaint = string_split(arena, result.errors, "\n");

        return problem_set(problem, "%s failed: %.1000s; " NEEDS, command[0],
                           strings_join(arena, &complaint, " "));
    }
    if (lines != NULL)
        *lines = string_split(arena, result.output, "\n");
    return true;
}

bool loaded_rules_read(struct arena *arena, int family, struct loaded_rules *table,
                       struct problem *problem)
{
    const char *const command[] = {family == AF_INET ? "/usr/sbin/iptables-save"
                                                     : "/usr/sbin/ip6tables-save",
                                   "--table=filter", NULL};
    struct list lines = {0};

    *table = (struct loaded_rules){.family = family};
    if (!run_iptables(arena, command, "", &lines, problem))
        return false;
    for (size_t i = 0; i < lines.count; i++)
        read_line(arena, table, lines.items[i]);
    return true;
}

static bool is_user_chain(const char *chain, uid_t *uid)
{
    const char *number = after(chain, MAIN_CHAIN "-");
    char *end;

    if (number == NULL)
        return false;
    *uid = (uid_t)strtoul(number, &end, 10);
    return end != number && *end == '\0';
}

void loaded_rules_keep_jailed(struct arena *arena, const struct loaded_rules *table,
                              struct firewall_users *users)
{
    uid_t uid;

    for (size_t i = 0; i < table->chains.count; i++)
        if (is_user_chain(table->chains.items[i], &uid))
            users_keep_if_jailed(arena, users, uid);
}

static bool is_needed(const struct firewall_users *users, const char *chain)
{
    uid_t uid;

    return is_user_chain(chain, &uid) ? users_find(users, uid) != NULL : users->first != NULL;
}

/* With --noflush, declaring a chain empties that chain alone. */
static void write_transaction(struct buffer *output, const struct loaded_rules *table,
                              const struct firewall_users *users)
{
    const struct list *chains = &table->chains;

    buffer_add_string(output, "*filter\n");
    for (size_t i = 0; i < chains->count; i++)
        if (!is_needed(users, chains->items[i]))
            buffer_add_format(output, ":%s - [0:0]\n", chains->items[i]);
    for (size_t i = 0; i < table->jumps; i++)
        buffer_add_string(output, "-D " MAIN_JUMP "\n");
    rules_write(output, users, table->family);
    for (size_t i = 0; i < chains->count; i++)
        if (!is_needed(users, chains->items[i]))
            buffer_add_format(output, "-X %s\n", chains->items[i]);
    buffer_add_string(output, "COMMIT\n");
}

bool loaded_rules_replace(struct arena *arena, const struct loaded_rules *table,
                          const struct firewall_users *users, struct problem *problem)
{
    const char *const command[] = {table->family == AF_INET ? "/usr/sbin/iptables-restore"
                                                            : "/usr/sbin/ip6tables-restore",
                                   "--noflush", "--wait=60", NULL};
    struct buffer input = {0};

    write_transaction(&input, table, users);

    bool is_done = input.has_failed
                       ? problem_set(problem, "cannot compose the firewall's rules: %m")
                       : run_iptables(arena, command, input.bytes, NULL, problem);

    buffer_free(&input);
    return is_done;
}
