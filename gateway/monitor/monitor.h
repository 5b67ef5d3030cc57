/* The monitor's parts. It takes the server for hostile, since the server reads the network. */
#pragma once

#include "gateway/errand.h"

/* listener.c: opens the socket at that address, and says where it listens. A failure ends the
 * process. */
int listener_open(const char *text, bool has_tls);

/* account.c: if this process is root's, it becomes the gateway's user. Then it must be able to
 * launch. A failure ends the process. */
void account_settle(void);

/* files.c: carries out an errand that opens a file. */
bool files_open(const struct errand *errand, int *descriptor, struct problem *problem);

/* children.c. Gives the program those descriptors, from 0 on, and no other. Returns -1 with errno.
 */
pid_t children_spawn(const char *const *command, const char *const *environment,
                     const int *descriptors, int count);

/* Carries out an errand that starts a program. It takes over the descriptors, and has `poller`
 * watch the control socket, with the child as the event's pointer. */
void children_start(int poller, const struct errand *errand, const int *descriptors);

struct child;

/* Reads what the server has sent on a child's control socket. */
void children_obey(int poller, struct child *child);

/* Tells the server how the process has ended. */
void children_report(int poller, pid_t pid, int wait_status);

void children_signal_all(int signal_number);
bool children_remain(void);
