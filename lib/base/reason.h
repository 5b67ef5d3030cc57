/* Tags that end the launcher's last line where its exit code alone does not tell why a plugin
 * ended. Programs go by these, never by the words before them. */
#pragma once

#define REASON_LIMIT " [limit]"         /* memory, start-up or lifetime */
#define REASON_FORBIDDEN " [forbidden]" /* a system call */
