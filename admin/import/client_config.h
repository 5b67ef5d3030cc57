/* A client's list of servers, and what each entry would become. Reads no file and changes none. */
#pragma once

#include "admin/sources/request.h"

#include <jansson.h>

enum server_form {
    SERVER_PUBLISHED, /* a package or an image */
    SERVER_PLAIN,     /* a program of this host; request.arguments is the whole command */
    SERVER_ELSEWHERE, /* remote, or jailed already: there is nothing to do */
    SERVER_REFUSED,
};

/* A path that the entry would like the server to have. */
struct wanted_path {
    const char *host;
    const char *inside;
    bool writable;
};

enum {
    CONFIG_MAX_SERVERS = 256,
    SERVER_MAX_PATHS = 64,
};

/* `reason` and `notes` quote no value of the entry, since any value may be a secret. */
struct server {
    const char *label; /* the entry's key */
    const json_t *entry;
    enum server_form form;
    const char *reason; /* why it is elsewhere or refused */
    struct source_request request;
    struct list secrets;    /* "NAME=value" */
    struct list references; /* "NAME=${...}": the client fills these in at each launch */
    struct list env_files;
    struct wanted_path paths[SERVER_MAX_PATHS];
    size_t path_count;
    struct list notes;
};

struct client_config {
    const json_t *holder; /* the object that holds the servers and VS Code's `inputs` */
    const char *outer;    /* its key in the document, or NULL if it is the document */
    const char *key;      /* the servers' key in it */
    struct server *servers;
    size_t count;
};

/* The result points into the document. The path is for messages. */
bool client_config_read(struct arena *arena, const json_t *document, const char *path,
                        struct client_config *config, struct problem *problem);
