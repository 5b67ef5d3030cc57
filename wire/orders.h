/* What the builder tells the loader. It travels in a file in memory, so that no variable shows in a
 * process list: this header, then the fields of struct orders in their order, each string with its
 * NUL. */
#pragma once

#include "policy/access.h"
#include "wire/audit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ORDERS_DESCRIPTOR = 63,
    ORDERS_MAX_DESCRIPTORS = 10,
};

/* Our programs that run beside a plugin. Each alone holds the writing end of a pipe, its lifeline,
 * and the plugin's loader ends the jail when that closes. */
enum companion {
    COMPANION_PROXY,
    COMPANION_GUARD, /* writes a byte there once the plugin's last output has been passed on */
    COMPANION_COUNT,
};

static inline const char *orders_companion_name(enum companion companion)
{
    return companion == COMPANION_PROXY ? "proxy" : "guard";
}

struct orders_header {
    char version[16];
    char line_prefix[AUDIT_PREFIX_SIZE];
    /* The plugin gets descriptors[i] as its descriptor i. Each is past ORDERS_MAX_DESCRIPTORS. */
    int descriptors[ORDERS_MAX_DESCRIPTORS];
    size_t descriptor_count;
    int lifelines[COMPANION_COUNT]; /* their reading ends, likewise; 0 for none */
    /* A limit of 0 is left as it is. */
    uint64_t open_files;
    uint64_t tasks;
    uint64_t data_size;
    int nice;
    int landlock_abi;
    bool takes_terminal;
    bool shares_network;
    bool denies_unix_sockets;
    size_t rule_count;
    size_t variable_count;
    size_t word_count;
};

struct orders {
    struct orders_header header;
    const enum node_access *rule_accesses; /* Landlock's rules: one for each of rule_paths */
    const char *name;
    const char *workdir;
    const char *sha256; /* or empty */
    char **rule_paths;
    char **variables;
    char **words;
};

/* Reads the orders and closes their file. Each list ends with NULL. */
void orders_read(struct orders *orders);
