/* The audit trail in syslog's authpriv facility. Nothing here ever waits for the log daemon. */
#pragma once

#include "lib/base/problem.h"
#include "lib/wire/request.h"

enum {
    AUDIT_PREFIX_SIZE = 2 * NAME_SIZE + 16
};

/* How each line on the caller's stderr begins: "launcher: PLUGIN/INSTANCE: ", with those of the two
 * names that are known. */
void audit_prefix(const struct request *request, char prefix[AUDIT_PREFIX_SIZE]);

/* A socket to the log daemon, or -1. */
int audit_connect(void);

/* Sends "EVENT caller=NAME uid=N profile=NAME plugin=NAME instance=NAME cause=TEXT", escaped.
 * The level is one of syslog's, such as LOG_INFO. */
void audit_send(int socket, const struct audit_subject *subject, int level, const char *event,
                const char *cause);

/* Connects, sends and closes. */
void audit_log(const struct audit_subject *subject, int level, const char *event,
               const char *cause);
