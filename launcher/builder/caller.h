/* What ties the jail to the caller and the supervisor. */
#pragma once

/* Refuses a stdin, stdout or stderr that would carry the caller's rights into the jail. */
void caller_check_stdio(int caller_stderr);

/* Leaves the caller's session, and arranges to die with the supervisor. */
void caller_follow_supervisor(void);

/* Waits for the supervisor's answer to STATUS_ADMITTED. */
void caller_await_supervisor(void);
