/* How our programs talk to the keeper, the process that owns the second wall. The names are those
 * of files in the folder of lib/policy/runtime.h. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/libexec.h"

#include <sys/un.h>

#define KEEPER_PATH LIBEXEC_DIR "/keeper"

/* The first line of every ruleset. By it a keeper sees whether the sender is of its own build. */
#define KEEPER_HEADING "# kept by " KEEPER_PATH "\n"

/* For loading rules. Root writes the table's contents and shuts down its sending side. It then
 * reads a keeper_answer, followed by the cause if that is KEEPER_FAILED. Empty contents remove the
 * table and make the keeper exit. */
#define KEEPER_LOAD_SOCKET "load"
/* For getting a struct wall_hold. A supervisor connects and reads a keeper_answer, which carries
 * the descriptors if it is KEEPER_DONE. While this file exists, a networked launch fails unless the
 * keeper answers. */
#define KEEPER_HOLD_SOCKET "hold"
/* The contents that were last loaded. A keeper that starts loads them again. */
#define KEEPER_RULES_FILE "rules.nft"
/* Why this host has no second wall. */
#define KEEPER_ABSENCE_FILE "absence"

/* Each user's chain is declared by a line such as "chain user-998 {". */
#define KEEPER_USER_CHAIN "user-"
/* The rules declare this chain empty. The keeper fills it with a jump to KEEPER_REFUSE_CHAIN for
 * each of the host's neighbours, and keeps it current. */
#define KEEPER_NEIGHBOUR_CHAIN "neighbours"
#define KEEPER_REFUSE_CHAIN "refuse"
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

/* Connecting, sending and receiving each time out after timeout_ms. On failure it returns -1 and
 * sets errno. */
int keeper_socket_connect(const char *name, int timeout_ms);
