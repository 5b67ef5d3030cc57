#include "jail/supervisor/supervisor.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    SHORTEST_WAIT_MS = 10,
    LONGEST_WAIT_MS = 500,
    LOOKS_BEFORE_KILL = 3,
    FASTEST_KIB_PER_MS = 4096, /* about what a core can touch */
};

/* A file of /proc/PID, and its lines that count memory which the kernel cannot simply drop. */
struct ledger {
    const char *file;
    const char *lines[3];
};

/* The first is quick, but counts a page once for each process that shares it. */
static const struct ledger rough = {"status", {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"}};
static const struct ledger exact = {"smaps_rollup", {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"}};

/* False if that task has no memory to show, as after it has ended. */
static bool add_task(int folder, const char *task, const struct ledger *ledger, uint64_t *kib)
{
    char path[NAME_MAX + 32];
    char text[4096];

    snprintf(path, sizeof path, "%s/%s", task, ledger->file);

    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, sizeof text - 1);

    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
    for (size_t i = 0; i < COUNT(ledger->lines); i++) {
        const char *line = strstr(text, ledger->lines[i]);

        if (line == NULL)
            return false;
        *kib += strtoull(line + strlen(ledger->lines[i]), NULL, 10);
    }
    return true;
}

static bool add_process(int folder, const char *task, bool is_exact, uint64_t *kib)
{
    return (is_exact && add_task(folder, task, &exact, kib)) || add_task(folder, task, &rough, kib);
}

/* A process whose first thread has ended shows its memory only under the others. */
static void add_through_threads(int proc, const char *process, bool is_exact, uint64_t *kib)
{
    char path[NAME_MAX + 32];

    snprintf(path, sizeof path, "%s/task", process);

    int folder = openat(proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *threads = folder < 0 ? NULL : fdopendir(folder);

    if (threads == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;)
        if (isdigit((unsigned char)entry->d_name[0]) &&
            add_process(folder, entry->d_name, is_exact, kib))
            break;
    closedir(threads);
}

static uint64_t measure(DIR *proc, bool is_exact)
{
    uint64_t kib = 0;

    rewinddir(proc);
    for (const struct dirent *entry; (entry = readdir(proc)) != NULL;)
        if (isdigit((unsigned char)entry->d_name[0]) &&
            !add_process(dirfd(proc), entry->d_name, is_exact, &kib))
            add_through_threads(dirfd(proc), entry->d_name, is_exact, &kib);
    return kib;
}

/* bwrap's first process stays outside the jail's root, where /proc shows just this launch. */
bool memory_begin(struct memory_watch *watch, pid_t jail)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/root/proc", jail);
    watch->proc = opendir(path);
    return watch->proc != NULL;
}

bool memory_is_within(struct memory_watch *watch, uint64_t limit, uint64_t *wait_ms)
{
    uint64_t limit_kib = limit / 1024;
    uint64_t kib = measure(watch->proc, false);
    bool has_grown = kib > watch->last_kib;

    watch->last_kib = kib;
    if (kib > limit_kib)
        kib = measure(watch->proc, true);
    /* For a moment, the child of a vfork shows its parent's memory a second time. */
    watch->looks_over = kib > limit_kib ? watch->looks_over + 1 : 0;
    if (kib > 2 * limit_kib || watch->looks_over == LOOKS_BEFORE_KILL)
        return false;
    if (kib > limit_kib) {
        *wait_ms = SHORTEST_WAIT_MS;
        return true;
    }
    /* Measure again before a growing jail can have used up the rest of its limit. */
    watch->wait_ms = has_grown ? (limit_kib - kib) / FASTEST_KIB_PER_MS : 2 * watch->wait_ms;
    watch->wait_ms = MIN(MAX(watch->wait_ms, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
    *wait_ms = watch->wait_ms;
    return true;
}
