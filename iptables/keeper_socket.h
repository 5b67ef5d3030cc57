/* How our programs talk to the keeper, the process that owns the second wall. The names are those
 * of files in the folder of lib/policy/runtime.h. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/libexec.h"

#include <sys/un.h>

#define KEEPER_PATH LIBEXEC_DIR "/keeper"

/* The first line of all contents. It tells a keeper whether it belongs to the sender's build. */
#define KEEPER_HEADING "# kept by " KEEPER_PATH "\n"

/* Root writes the table's contents and shuts its side down. It reads a keeper_answer, and after
 * KEEPER_FAILED the cause. Empty contents take the wall down, and the keeper ends. */
#define KEEPER_LOAD_SOCKET "load"
/* A supervisor writes nothing. It reads a keeper_answer, and with KEEPER_DONE the descriptors of a
 * struct wall_hold. While this file exists, no networked launch goes on without an answer. */
#define KEEPER_HOLD_SOCKET "hold"
/* The contents that were last loaded. A keeper that starts loads them again. */
#define KEEPER_RULES_FILE "rules.nft"
/* Why this host has no second wall. */
#define KEEPER_ABSENCE_FILE "absence"

/* Each user's chain is declared by a line of this, its UID, and " {". */
#define KEEPER_USER_CHAIN "user-"
/* In each profile's chain, with the text of its policy's datagram. */
#define KEEPER_POLICY_LINE "    # fingerprint %s\n"

enum keeper_answer {
    KEEPER_DONE = 'y',
    KEEPER_FAILED = 'n',
    KEEPER_OUTDATED = 'o', /* its program was upgraded, so it has ended; start the new one */
};

enum {
    KEEPER_RULES_LIMIT = 64 << 20,
    KEEPER_JAIL_PORTS = 1024, /* the UDP sockets that a jail may keep when ports are scarce */
};

struct sockaddr_un keeper_socket_address(const char *name);

/* No step on the returned socket waits for longer than that. Returns -1 and sets errno. */
int keeper_socket_connect(const char *name, int timeout_ms);
