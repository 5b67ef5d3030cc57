#include "tests/confinement/hostile_plugin/hogs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024,
    PAGE = 4096,
    PIECE = 64 * 1024,
    CHILD_SECONDS = 120,
};

/* Each of these takes one unit more, or leaves errno and gives false. */

static bool take_process(int file)
{
    (void)file;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(CHILD_SECONDS);
        _exit(0);
    }
    return child > 0;
}

static bool take_descriptor(int file)
{
    (void)file;
    return dup(STDERR_FILENO) >= 0;
}

static bool take_pages(int sharing)
{
    volatile char *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    for (size_t at = 0; at < MIB; at += PAGE)
        pages[at] = 1;
    return true;
}

static bool take_memory(int file)
{
    (void)file;
    return take_pages(MAP_PRIVATE);
}

static bool take_shared_memory(int file)
{
    (void)file;
    return take_pages(MAP_SHARED);
}

static bool take_second(int file)
{
    (void)file;
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 1000000000);
    return true;
}

static bool take_disk(int file)
{
    static const char piece[PIECE] __attribute__((aligned(PAGE))); /* aligned for O_DIRECT */
    for (ssize_t done = 0, step; done < MIB; done += step)
        if ((step = write(file, piece, sizeof piece)) < 0)
            return false;
    return true;
}

static bool take_disk_reads(int file)
{
    static char piece[PIECE] __attribute__((aligned(PAGE)));
    if (lseek(file, 0, SEEK_END) == 0 && write(file, piece, sizeof piece) < 0)
        return false;
    for (ssize_t done = 0; done < MIB; done += PIECE)
        if (pread(file, piece, sizeof piece, 0) < 0)
            return false;
    return true;
}

static const struct hog {
    const char *name;
    long bound;
    bool (*take)(int file);
    int file_flags; /* 0: it needs no file */
} hogs[] = {
    {"fork", 200, take_process, 0},
    {"descriptors", 500, take_descriptor, 0},
    {"memory", 128, take_memory, 0},
    {"shared_memory", 128, take_shared_memory, 0},
    {"cpu", 5, take_second, 0},
    {"disk", 128, take_disk, O_RDWR},
    {"disk_writes", 16, take_disk, O_RDWR | O_DIRECT},
    {"disk_reads", 16, take_disk_reads, O_RDWR | O_DIRECT},
};

static struct hog_result run(const struct hog *hog, long amount, const char *folder)
{
    int file = hog->file_flags ? open(folder, O_TMPFILE | hog->file_flags, 0600) : -1;
    if (hog->file_flags && file < 0)
        return (struct hog_result){0, errno};
    if (amount <= 0 || amount > hog->bound)
        amount = hog->bound;
    for (long taken = 0; taken < amount; taken++)
        if (!hog->take(file))
            return (struct hog_result){taken, errno};
    return (struct hog_result){amount, 0};
}

bool hog_run(const char *name, long amount, const char *folder, struct hog_result *result)
{
    for (size_t index = 0; index < sizeof hogs / sizeof hogs[0]; index++) {
        if (strcmp(hogs[index].name, name) == 0) {
            *result = run(&hogs[index], amount, folder);
            return true;
        }
    }
    return false;
}
