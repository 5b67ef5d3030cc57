/* Frees the space of what the plugin store no longer needs. */
#pragma once

/* Removes the drafts of other processes, files that an interrupted change left, and each version
 * that no plugin links to and no jail has mounted. Hold the lock. Whatever cannot be removed stays
 * for the next time. */
void collect_garbage(void);
