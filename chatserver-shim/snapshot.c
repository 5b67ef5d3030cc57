#include "chatserver-shim/snapshot.h"

#include "chatserver-shim/child.h"
#include "chatserver-shim/error.h"
#include "lib/base/installed.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define POOL_CHECK_PATH LIBEXEC_ROOT "/pool-check"

enum {
    MOST_ATTEMPTS = 5
};

/* Every change of content, owner or mode moves the ctime. All 0 for a file that we cannot see. */
struct stamp {
    uint64_t device;
    uint64_t inode;
    int64_t size;
    int64_t changed_seconds;
    int64_t changed_nanoseconds;
};

static struct stamp stamp_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return (struct stamp){0};
    if (path[strlen(path) - 1] == '/')
        return (struct stamp){status.st_dev, status.st_ino, 0, status.st_mtim.tv_sec,
                              status.st_mtim.tv_nsec};
    return (struct stamp){status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec};
}

static const char *next_string(const char *string)
{
    return string + strlen(string) + 1;
}

/* The profile may be NULL. */
static bool run_check(struct buffer *report, const char *profile, const char *plugin,
                      struct chatshim_error *error)
{
    static const char program[] = POOL_CHECK_PATH;
    const char *command[] = {program, profile ? profile : plugin, profile ? plugin : NULL, NULL};
    struct shim_child child;
    if (!shim_child_start(&child, (char **)command, (char *[]){NULL}, error))
        return false;
    fcntl(child.output, F_SETFL, 0);
    char bytes[4096];
    ssize_t size;
    do
        size = TEMP_FAILURE_RETRY(read(child.output, bytes, sizeof(bytes)));
    while (size > 0 && buffer_add(report, bytes, (size_t)size));
    shim_close(&child.output);
    shim_child_reap(&child);
    shim_child_release(&child);
    if (size == 0 && report->length >= 2 &&
        memcmp(report->bytes + report->length - 2, "\0", 2) == 0)
        return true;
    shim_error(error, CHATSHIM_SYSTEM, "%s gave no whole answer", POOL_CHECK_PATH);
    return false;
}

char *shim_only_profile(const char *plugin, struct chatshim_error *error)
{
    struct buffer report = {0};
    char *profile = NULL;
    if (run_check(&report, NULL, plugin, error)) {
        if (*report.bytes)
            shim_error(error, CHATSHIM_MISUSE, "give --profile: %s", report.bytes);
        else if (!(profile = strdup(next_string(report.bytes))))
            shim_memory_error(error);
    }
    buffer_free(&report);
    return profile;
}

static bool add_stamps(struct shim_snapshot *snapshot, struct chatshim_error *error)
{
    for (const char *path = next_string(snapshot->report.bytes); *path; path = next_string(path)) {
        struct stamp stamp = stamp_of(path);
        if (!buffer_add(&snapshot->stamps, &stamp, sizeof(stamp)))
            return shim_memory_error(error);
    }
    return true;
}

/* Runs the check before and after it records the files' stamps. If the policy changes before the
 * stamps, the two reports differ and we try again. If it changes later, the stamps no longer match.
 */
bool shim_snapshot_refresh(struct shim_snapshot *snapshot, const char *profile, const char *plugin,
                           struct chatshim_error *error)
{
    bool examined = true;
    bool steady = false;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && examined && !steady; attempt++) {
        struct buffer second = {0};
        shim_snapshot_clear(snapshot);
        examined = run_check(&snapshot->report, profile, plugin, error) &&
                   add_stamps(snapshot, error) && run_check(&second, profile, plugin, error);
        steady = examined && second.length == snapshot->report.length &&
                 memcmp(second.bytes, snapshot->report.bytes, second.length) == 0;
        buffer_free(&second);
    }
    if (!steady)
        shim_snapshot_clear(snapshot);
    if (examined && !steady)
        shim_error(error, CHATSHIM_REFUSED, "the policy of %s keeps changing; try again", plugin);
    return steady;
}

bool shim_snapshot_allows_pooling(const struct shim_snapshot *snapshot,
                                  struct chatshim_error *error)
{
    const char *objection = snapshot->report.bytes;
    return !*objection || shim_error(error, CHATSHIM_REFUSED, "%s", objection);
}

bool shim_snapshot_is_current(const struct shim_snapshot *snapshot)
{
    if (snapshot->stamps.length == 0)
        return false;
    const char *taken = snapshot->stamps.bytes;
    for (const char *path = next_string(snapshot->report.bytes); *path; path = next_string(path)) {
        struct stamp stamp = stamp_of(path);
        if (memcmp(&stamp, taken, sizeof(stamp)) != 0)
            return false;
        taken += sizeof(stamp);
    }
    return true;
}

void shim_snapshot_clear(struct shim_snapshot *snapshot)
{
    buffer_free(&snapshot->report);
    buffer_free(&snapshot->stamps);
}
