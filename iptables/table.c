#include "iptables/table.h"

#include "iptables/rules.h"
#include "iptables/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* What follows the prefix, or NULL if the text does not start with it. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool names_our_chain(const char *text)
{
    return text != NULL && (after(text, MAIN_CHAIN " ") || after(text, MAIN_CHAIN "-"));
}

static void read_line(struct arena *arena, struct table *table, const char *line)
{
    const char *chain = after(line, ":");

    if (names_our_chain(chain))
        list_append(arena, &table->chains,
                    arena_format(arena, "%.*s", (int)strcspn(chain, " "), chain));
    if (names_our_chain(after(line, "-A ")))
        list_append(arena, &table->rules, line);
    if (table->first_rule == NULL && after(line, "-A OUTPUT "))
        table->first_rule = line;
    if (strcmp(line, "-A " MAIN_JUMP) == 0)
        table->jumps++;
}

static bool run_iptables(struct arena *arena, const char *const *command, const char *input,
                         struct list *lines, struct problem *problem)
{
    return tool_run(arena, command, input, lines, problem) ||
           problem_set(problem,
                       "%s; the firewall needs the iptables package, the kernel's netfilter "
                       "modules and, in a container, CAP_NET_ADMIN",
                       arena_format(arena, "%s", problem->text));
}

bool table_read(struct arena *arena, int family, struct table *table, struct problem *problem)
{
    const char *const command[] = {family == AF_INET ? "/usr/sbin/iptables-save"
                                                     : "/usr/sbin/ip6tables-save",
                                   "--table=filter", NULL};
    struct list lines;

    *table = (struct table){.family = family};
    if (!run_iptables(arena, command, "", &lines, problem))
        return false;
    for (size_t i = 0; i < lines.count; i++)
        read_line(arena, table, lines.items[i]);
    return true;
}

static bool is_user_chain(const char *chain, uid_t *uid)
{
    const char *number = after(chain, MAIN_CHAIN "-");
    char *end = NULL;

    if (number != NULL)
        *uid = (uid_t)strtoul(number, &end, 10);
    return end != number && *end == '\0';
}

void table_keep_jailed(struct arena *arena, const struct table *table, struct roster *roster)
{
    uid_t uid;

    for (size_t i = 0; i < table->chains.count; i++)
        if (is_user_chain(table->chains.items[i], &uid))
            roster_keep_if_jailed(arena, roster, uid);
}

static bool is_needed(const struct roster *roster, const char *chain)
{
    uid_t uid;

    return is_user_chain(chain, &uid) ? roster_find(roster, uid) != NULL : roster->first != NULL;
}

/* With --noflush, declaring a chain empties that chain alone. */
static void write_transaction(FILE *output, const struct table *table, const struct roster *roster)
{
    const struct list *chains = &table->chains;

    fputs("*filter\n", output);
    for (size_t i = 0; i < chains->count; i++)
        if (!is_needed(roster, chains->items[i]))
            fprintf(output, ":%s - [0:0]\n", chains->items[i]);
    for (size_t i = 0; i < table->jumps; i++)
        fputs("-D " MAIN_JUMP "\n", output);
    rules_write(output, roster, table->family);
    for (size_t i = 0; i < chains->count; i++)
        if (!is_needed(roster, chains->items[i]))
            fprintf(output, "-X %s\n", chains->items[i]);
    fputs("COMMIT\n", output);
}

bool table_replace(struct arena *arena, const struct table *table, const struct roster *roster,
                   struct problem *problem)
{
    const char *const command[] = {table->family == AF_INET ? "/usr/sbin/iptables-restore"
                                                            : "/usr/sbin/ip6tables-restore",
                                   "--noflush", "--wait=60", NULL};
    char *text = NULL;
    size_t size;
    FILE *output = open_memstream(&text, &size);

    if (output != NULL)
        write_transaction(output, table, roster);

    bool is_done = output != NULL && fclose(output) == 0
                       ? run_iptables(arena, command, text, NULL, problem)
                       : problem_set(problem, "cannot compose the firewall's rules: %m");

    free(text);
    return is_done;
}
