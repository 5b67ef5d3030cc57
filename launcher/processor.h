/* Lets the two sides of a fork run side by side. */
#pragma once

#include <sys/types.h>

/* Moves a process (0: this one) off this processor, if there is another, and leaves it free to move
 * again. A scheduler that packs a quiet machine's work together would keep one side waiting. */
void processor_send_away(pid_t process);
