/* Lets the two sides of a fork run side by side. */
#pragma once

/* Moves this process to another of its processors, if it has one, and leaves it free to move again.
 * A scheduler that packs a quiet machine's work together would keep the child waiting behind it. */
void processor_make_way(void);
