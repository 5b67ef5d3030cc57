/* Brings the administrator's own settings for each tool into a job, with the files they name.
 * Call these before the first step. */
#pragma once

#include "admin/sources/job.h"

#define NPM_GLOBAL_CONFIG JOB_REGISTRY "/global.npmrc"
#define NPM_USER_CONFIG JOB_REGISTRY "/user.npmrc"
/* Only the settings that say which install scripts may run. */
#define NPM_SCRIPT_CONFIG JOB_GIVEN "/scripts.npmrc"

/* Proxies and certificate authorities. */
bool tool_settings_for_network(struct job *job);

/* The prefix is the folder that holds bin/node. By default npm 12 and later refuse tarballs' URLs
 * and skip install scripts. Both are switched on again, unless the administrator's settings say
 * otherwise. *keys gets the names of those settings. */
bool tool_settings_for_npm(struct job *job, const char *prefix, bool has_closed_defaults,
                           struct list *keys);
bool tool_settings_for_pip(struct job *job);
bool tool_settings_for_skopeo(struct job *job);

/* The variable's value, unless it is unset or empty. */
const char *tool_settings_variable(const char *name, const char *otherwise);

/* A path in the administrator's home. */
const char *tool_settings_in_home(struct arena *arena, const char *path);

/* Copies what a setting's value names, by path or file: URL, and gives the value for the jail. */
bool tool_settings_copy_files(struct job *job, const char *value, const char **given);

/* The lines of a file; none if it is missing, or closed to this user. */
bool tool_settings_read_lines(struct job *job, const char *path, struct list *lines);
