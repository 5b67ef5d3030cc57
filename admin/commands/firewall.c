/* switchboard firewall apply, show and remove. */
#include "iptables/firewall.h"
#include "admin/cli/command.h"
#include "admin/record/changes.h"
#include "admin/revocation/revocation.h"
#include "lib/base/escape.h"

static int refuse_argument(char **argv)
{
    command_fail("'firewall %s' takes no argument, but got '%s'", argv[0], argv[1]);
    return COMMAND_MISUSED;
}

static int apply_rules(int argc, char **argv)
{
    struct problem problem;

    if (argc > 1)
        return refuse_argument(argv);
    changes_announce();
    if (!firewall_apply(&problem))
        return command_fail("%s", problem.text);
    revocation_note_profiles();
    return COMMAND_OK;
}

static int show_rules(int argc, char **argv)
{
    struct problem problem;
    char line[LINE_SIZE];

    if (argc > 1)
        return refuse_argument(argv);
    if (!firewall_print(stdout, &problem))
        return command_fail("%s", problem.text);
    escape_string(line, sizeof line,
                  firewall_compare(&problem) == FIREWALL_LIVE ? "live" : problem.text);
    printf("# Status: %s\n", line);
    return COMMAND_OK;
}

static int remove_rules(int argc, char **argv)
{
    struct problem problem;
    size_t cut_off;

    if (argc > 1)
        return refuse_argument(argv);
    changes_announce();
    if (!firewall_remove(&cut_off, &problem))
        return command_fail("%s", problem.text);
    if (cut_off > 0)
        puts("Jails still run, so rules that cut them off from the network remain. Run this again "
             "when they have ended.");
    return COMMAND_OK;
}

COMMAND(apply_rules, "firewall apply", "", "Load every profile's rules, and create missing users.");
COMMAND(show_rules, "firewall show", "", "Print the profiles' rules, and whether they are live.");
COMMAND(remove_rules, "firewall remove", "", "Unload the rules; networked profiles then refuse.");
