#include "jail/disk_watcher/jail_tasks.h"

#include "lib/base/problem.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 8192,
    DIGEST_FACTOR = 1000003,
};

DIR *jail_tasks_open_folder(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return folder < 0 ? NULL : fdopendir(folder);
}

const char *jail_tasks_next_number(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (isdigit((unsigned char)entry->d_name[0]))
            return entry->d_name;
    return NULL;
}

DIR *jail_tasks_open_proc(void)
{
    DIR *all = opendir("/proc");
    DIR *proc = NULL;
    struct stat stage;
    struct stat root;
    char path[NAME_MAX + 16];

    if (all == NULL)
        return NULL;
    for (const char *pid; proc == NULL && (pid = jail_tasks_next_number(all)) != NULL;) {
        snprintf(path, sizeof path, "%s/root", pid);
        if (fstatat(dirfd(all), path, &root, 0) != 0 || stat(".", &stage) != 0 ||
            root.st_dev != stage.st_dev)
            continue;
        snprintf(path, sizeof path, "%s/root/proc", pid);
        proc = jail_tasks_open_folder(dirfd(all), path);
    }
    closedir(all);
    return proc;
}

/* The text is empty if the file cannot be read. */
static void read_text(int task, const char *name, char text[TEXT_SIZE])
{
    int file = openat(task, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, TEXT_SIZE - 1);

    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *line = strstr(text, label);

    return line == NULL ? 0 : strtoull(line + strlen(label), NULL, 10);
}

bool jail_tasks_has_memory(int task)
{
    char text[TEXT_SIZE];

    read_text(task, "statm", text);
    return number_after(text, "") > 0;
}

static void visit_threads(DIR *threads, task_visitor *visit, void *context)
{
    bool has_found_first = false;

    for (const char *tid; (tid = jail_tasks_next_number(threads)) != NULL;) {
        int task = openat(dirfd(threads), tid, O_PATH | O_CLOEXEC);

        if (task < 0)
            continue;

        bool is_first = !has_found_first && jail_tasks_has_memory(task);

        has_found_first |= is_first;
        visit(task, is_first, context);
        close(task);
    }
}

void jail_tasks_visit(DIR *proc, task_visitor *visit, void *context)
{
    char path[NAME_MAX + 16];

    rewinddir(proc);
    for (const char *pid; (pid = jail_tasks_next_number(proc)) != NULL;) {
        snprintf(path, sizeof path, "%s/task", pid);

        DIR *threads = strcmp(pid, "1") == 0 ? NULL : jail_tasks_open_folder(dirfd(proc), path);

        if (threads != NULL) {
            visit_threads(threads, visit, context);
            closedir(threads);
        }
    }
}

static void add_activity(int task, bool is_first_thread, void *context)
{
    static const char *const labels[] = {
        "\nPid:", "\nvoluntary_ctxt_switches:", "\nnonvoluntary_ctxt_switches:"};
    struct jail_activity *activity = context;
    char text[TEXT_SIZE];

    read_text(task, "status", text);
    activity->is_running |= strstr(text, "\nState:\tR") != NULL;
    for (size_t i = 0; i < COUNT(labels); i++)
        activity->switches = activity->switches * DIGEST_FACTOR + number_after(text, labels[i]);
    if (!is_first_thread)
        return;
    /* The whole process's count includes the threads and children that have ended. */
    read_text(task, "../../io", text);
    activity->written_bytes += number_after(text, "\nwchar:");
}

struct jail_activity jail_tasks_activity(DIR *proc)
{
    struct jail_activity activity = {0};

    jail_tasks_visit(proc, add_activity, &activity);
    return activity;
}
