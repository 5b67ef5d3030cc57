/* The loader is the first program in the jail. bwrap makes only the namespaces, so this program
 * adds the remaining layers: Landlock, the rlimits and the seccomp filter. It applies them to
 * itself, forks the plugin, and stays as the jail's init to reap orphans and report how the plugin
 * ended. bwrap starts it as pid 1, as the profile's user with no capabilities. */
#include "lib/wire/status.h"
#include "loader/loader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Go's runtime reads the list that the kernel laid out, and finds the auxiliary vector behind its
 * end. So each place there gets a variable, and spare ones, such as bwrap's PWD, get one again. */
static void install_environment(const struct loader_config *config)
{
    for (size_t i = 0; environ[i] != NULL; i++) {
        explicit_bzero(environ[i], strlen(environ[i]));
        if (config->header.variable_count > 0)
            environ[i] = config->variables[i % config->header.variable_count];
    }
    environ = config->variables;
}

/* This replaces stderr, which was the status channel. A library's constructors must not find that
 * open. A command's process keeps a copy until its exec succeeds, to report a failure there. */
static void install_descriptors(const struct loader_config *config)
{
    const struct loader_config_header *header = &config->header;
    int first_unused = (int)header->descriptor_count;

    if (header->word_count > 0 && dup3(STDERR_FILENO, first_unused++, O_CLOEXEC) < 0)
        status_die("cannot keep the status channel: %m");
    for (int i = (int)header->descriptor_count - 1; i >= 0; i--)
        if (dup2(header->descriptors[i], i) < 0)
            plugin_fail(config, "cannot give the plugin descriptor %d: %m", i);
    if (close_range((unsigned)first_unused, ~0U, 0) != 0)
        plugin_fail(config, "cannot close the loader's descriptors: %m");
}

int main(void)
{
    struct loader_config config;

    loader_config_read(&config);
    install_environment(&config);
    if (chdir(config.workdir) != 0)
        status_die("cannot enter the folder %s in the jail: %m; correct 'workdir'", config.workdir);
    /* Undumpable, this process keeps its memory and its descriptors from the plugin. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
        prctl(PR_SET_NAME, "mcp-loader") != 0)
        status_die("cannot protect the loader: %m");

    landlock_apply(&config);
    plugin_check(&config);
    rlimits_apply(&config);
    seccomp_apply(&config);

    pid_t plugin = init_fork();

    if (plugin > 0)
        init_serve(plugin, config.header.liveness_pipes);
    install_descriptors(&config);
    /* Else the plugin's own /proc/self would belong to root. */
    prctl(PR_SET_DUMPABLE, 1);
    if (config.header.liveness_pipes[SIDECAR_DISK_WATCHER] != 0)
        disk_filter_apply(&config);
    prctl(PR_SET_NAME, config.name);
    plugin_run(&config);
}
