/* A manifest's [egress] and [credentials] sections. */
#pragma once

#include "policy/values.h"

#include <stdint.h>

struct host_pattern {
    const char *name; /* lower case, no final dot; an IP literal in inet_ntop's form, unbracketed */
    bool any_subdomain; /* it was typed "*.name", which does not match the name itself */
    bool is_address;
    uint16_t port;
};

struct host_patterns {
    struct host_pattern *items;
    size_t count;
};

enum credential_place {
    CREDENTIAL_IN_HEADER,
    CREDENTIAL_IN_QUERY,
};

struct credential {
    const char *variable;       /* in capitals */
    struct host_patterns hosts; /* each is covered by the egress hosts */
    enum credential_place place;
    const char *field; /* the name of the header or query parameter */
};

struct egress {
    bool enabled; /* the manifest has an [egress] section; with no hosts it allows nothing */
    struct host_patterns hosts;
    struct credential *credentials;
    size_t credential_count;
};

bool egress_read(struct arena *arena, const struct ini *manifest, struct egress *egress,
                 struct problem *problem);

/* The host must be in the form of host_pattern's name. */
bool egress_matches(const struct host_patterns *patterns, const char *host, uint16_t port);
