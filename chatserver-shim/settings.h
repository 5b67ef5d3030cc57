/* A caller's options: checked, copied, and with the defaults filled in. */
#pragma once

#include "chatserver-shim/chatshim.h"

struct shim_settings {
    chatshim_starter *starter; /* if set, the command is not used */
    char **command;
    char **environment; /* NULL: this process's */
    json_t *client;     /* name and version */
    json_t *capabilities;
    json_t *log_level; /* may be NULL */
    enum chatshim_era era;
    int timeout_ms;
    int grace_ms;
    size_t max_message;
    unsigned parse_options; /* for rpc_parse */
    bool relays;
    chatshim_handler *handler;
    void *context;
};

/* Copies a struct that starts with its size, which may be that of another version of the header.
 * Fields that the caller lacks become 0, and ones that we lack must be 0. */
bool shim_copy_sized(void *ours, size_t size, const void *theirs, struct chatshim_error *error);

/* On failure nothing is left to free. */
bool shim_settings_read(struct shim_settings *settings, const struct chatshim_options *options,
                        struct chatshim_error *error);
bool shim_settings_copy(struct shim_settings *copy, const struct shim_settings *settings,
                        struct chatshim_error *error);
void shim_settings_free(struct shim_settings *settings);
