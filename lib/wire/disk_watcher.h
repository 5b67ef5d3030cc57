/* How the builder starts the disk watcher:
 *
 *     disk-watcher LIMIT FOLDER...
 *
 * LIMIT is in bytes, or 0 for none. Each FOLDER is a path in the jail, whose root is the working
 * folder. Stdin is the writing end of its liveness pipe, and stderr is the status channel. It
 * writes a byte to stdout once it has measured the folders for the first time. */
#pragma once

#define DISK_WATCHER_NAME "disk-watcher"
