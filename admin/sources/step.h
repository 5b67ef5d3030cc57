/* Runs one tool of a job as the installer's account, and shows its output as it comes. */
#pragma once

#include "admin/sources/job.h"

enum step_access {
    STEP_OFFLINE,
    STEP_WITH_NETWORK,  /* the host's network, with the proxy and CA settings */
    STEP_WITH_REGISTRY, /* and the registry's settings and credentials */
};

struct step {
    const char *title; /* "downloading NAME" */
    const char *cure;  /* for when it fails; may be NULL */
    enum step_access access;
    bool runs_scripts; /* the package's own: it gets the job's script_variables */
    struct list command;
    char **output; /* if set, takes its stdout */
};

/* Runs the command in the jail that plugins get. */
bool step_run(struct job *job, const struct step *step);

/* Runs the command as it is, with no environment. It must make a jail of its own. */
bool step_run_unjailed(struct job *job, const struct step *step);
