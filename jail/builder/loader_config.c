#include "jail/builder/builder.h"

#include "lib/wire/status.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int loader_config_pass_on(int descriptor)
{
    int copy = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD, LOADER_CONFIG_MAX_DESCRIPTORS);

    if (copy < 0)
        status_die("cannot pass a descriptor into the jail: %m");
    return copy;
}

static bool needs_rule(const struct node *node)
{
    /* The rule of /dev covers the devices. */
    return node->access != ACCESS_INHERITED &&
           (node->access != ACCESS_DEVICE || node->kind == NODE_FOLDER);
}

struct loader_config_header loader_config_begin(const struct jail *jail)
{
    const struct plan *plan = jail->plan;
    bool has_exact_pids_limit =
        jail->launch != NULL && cgroup_limits_hold_tasks_exactly(jail->launch);
    int file = memfd_create("loader-config", MFD_CLOEXEC);
    struct loader_config_header header = {
        .descriptor_count = jail->descriptor_count,
        .open_files = plan->limits.open_files,
        .tasks = has_exact_pids_limit ? LIMIT_NONE : plan->limits.tasks,
        .data_size = plan->has_cgroup || plan->is_memory_watched ? LIMIT_NONE : plan->limits.memory,
        .file_size = plan->limited_folders.count > 0 ? plan->limits.state : LIMIT_NONE,
        .nice = (int)plan->limits.nice,
        .landlock_abi = plan->landlock_abi,
        .takes_terminal = jail->launch != NULL && jail->launch->takes_terminal,
        .shares_network = plan->shares_network,
        .denies_unix_sockets = plan->denies_unix_sockets,
        .word_count = plan->command.count,
    };

    if (file < 0 || dup2(file, LOADER_CONFIG_DESCRIPTOR) < 0)
        status_die("cannot write the loader's configuration: %m");
    audit_prefix(jail->launch == NULL ? &(struct request){0}
                                      : &jail->launch->handoff.subject.request,
                 header.line_prefix);
    for (size_t i = 0; i < jail->descriptor_count; i++)
        header.descriptors[i] = loader_config_pass_on(jail->descriptors[i]);
    for (size_t i = 0; jail->launch != NULL && i < SIDECAR_COUNT; i++)
        if (jail->launch->liveness_pipes[i] != 0)
            header.liveness_pipes[i] = loader_config_pass_on(jail->launch->liveness_pipes[i]);
    for (size_t i = 0; i < plan->node_count; i++)
        header.rule_count += needs_rule(&plan->nodes[i]);
    for (size_t i = 0; i < plan->variable_count; i++)
        header.variable_count += plan->variables[i].value != NULL;
    return header;
}

void loader_config_write(const struct jail *jail, const struct loader_config_header *header)
{
    const struct plan *plan = jail->plan;
    FILE *file = fdopen(LOADER_CONFIG_DESCRIPTOR, "w");

    if (file == NULL)
        status_die("cannot write the loader's configuration: %m");
    fwrite(header, sizeof *header, 1, file);
    for (size_t i = 0; i < plan->node_count; i++)
        if (needs_rule(&plan->nodes[i]))
            fwrite(&plan->nodes[i].access, sizeof(enum node_access), 1, file);
    fprintf(file, "%s%c%s%c%s%c", jail->name, 0, plan->workdir, 0, plan->sha256 ? plan->sha256 : "",
            0);
    for (size_t i = 0; i < plan->node_count; i++)
        if (needs_rule(&plan->nodes[i]))
            fprintf(file, "%s%c", plan->nodes[i].inside, 0);
    for (size_t i = 0; i < plan->variable_count; i++)
        if (plan->variables[i].value != NULL)
            fprintf(file, "%s=%s%c", plan->variables[i].name, plan->variables[i].value, 0);
    for (size_t i = 0; i < plan->command.count; i++)
        fprintf(file, "%s%c", plan->command.items[i], 0);
    if (fflush(file) != 0 || ferror(file))
        status_die("cannot write the loader's configuration: %m");
}
