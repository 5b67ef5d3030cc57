/* This loader is linked statically, so it starts in an image that has another C library or none,
 * and no ld.so.preload runs before the filter. */
#include "loader/loader.h"

#include "lib/wire/status.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void plugin_check(const struct loader_config *config)
{
    (void)config; /* a command has no pin */
}

/* execvp would hand a file that it cannot execute to a shell. */
static void execute_from_path(char *const words[])
{
    const char *folders = getenv("PATH");
    int error = ENOENT;

    while (folders != NULL && *folders != '\0') {
        size_t length = strcspn(folders, ":");
        char path[PATH_MAX];

        if (length > 0 &&
            snprintf(path, sizeof path, "%.*s/%s", (int)length, folders, words[0]) < PATH_MAX) {
            execv(path, words);
            if (errno != ENOENT && errno != ENOTDIR)
                error = errno;
        }
        folders += length + (folders[length] == ':');
    }
    errno = error;
}

void plugin_run(const struct loader_config *config)
{
    const char *program = config->words[0];

    /* Without it a shell still works, but for Ctrl-C and its jobs. */
    if (config->header.takes_terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    init_report_entry();
    if (strchr(program, '/') != NULL)
        execv(program, config->words);
    else
        execute_from_path(config->words);

    int error = errno;
    const char *cure = "give it the execute bit, and a #! line if it is a script";

    if (error == ENOENT && access(program, F_OK) == 0)
        cure = "the file is there, but its interpreter is not; install that on the host, and if it "
               "lies outside /usr, grant it under [read]";
    else if (error == ENOENT)
        cure = "the jail holds only /usr, /app and the grants, so correct 'command' or grant its "
               "folder under [read]";

    struct problem problem;

    problem_set(&problem, "cannot execute %s for the plugin '%s': %s; %s", program, config->name,
                strerror(error), cure);
    problem.exit_code = EXIT_CANNOT_LOAD;
    /* main.c kept the status channel behind the plugin's descriptors. */
    dup2((int)config->header.descriptor_count, STDERR_FILENO);
    status_fail(&problem);
}
