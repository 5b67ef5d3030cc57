#include "lib/os/tree.h"

#include "lib/os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 16384,
    DEEPEST = 200,
};

static bool is_same_content(const char *copy, const char *original)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    const int files[] = {open(copy, flags), open(original, flags)};
    char chunks[2][CHUNK_SIZE];
    ssize_t size = 1;
    bool is_same = files[0] >= 0 && files[1] >= 0;

    while (is_same && size > 0) {
        size = read(files[0], chunks[0], CHUNK_SIZE);
        is_same = size >= 0 && read(files[1], chunks[1], CHUNK_SIZE) == size &&
                  memcmp(chunks[0], chunks[1], (size_t)size) == 0;
    }
    file_close(files[0]);
    file_close(files[1]);
    return is_same;
}

static bool is_same_link(const char *copy, const char *original)
{
    char targets[2][PATH_MAX] = {""};

    return readlink(copy, targets[0], PATH_MAX - 1) > 0 &&
           readlink(original, targets[1], PATH_MAX - 1) > 0 && strcmp(targets[0], targets[1]) == 0;
}

static bool is_same(const char *copy, const char *original, int depth);

static bool is_same_folder(const char *copy, const char *original, int depth)
{
    struct arena arena = {0};
    struct problem ignored;
    struct list names;
    struct list wanted;
    bool good = depth < DEEPEST && file_list_folder(&arena, copy, &names, &ignored) &&
                file_list_folder(&arena, original, &wanted, &ignored) &&
                names.count == wanted.count;

    for (size_t index = 0; good && index < wanted.count; index++)
        good = is_same(arena_format(&arena, "%s/%s", copy, wanted.items[index]),
                       arena_format(&arena, "%s/%s", original, wanted.items[index]), depth + 1);
    arena_free(&arena);
    return good;
}

static bool is_same(const char *copy, const char *original, int depth)
{
    const int flags = depth == 0 ? 0 : AT_SYMLINK_NOFOLLOW;
    struct stat present;
    struct stat wanted;

    if (fstatat(AT_FDCWD, copy, &present, flags) != 0 ||
        fstatat(AT_FDCWD, original, &wanted, flags) != 0)
        return false;
    if (present.st_uid != 0 || (present.st_mode & S_IFMT) != (wanted.st_mode & S_IFMT))
        return false;
    if (S_ISLNK(present.st_mode))
        return is_same_link(copy, original);
    if (S_ISDIR(present.st_mode))
        return (present.st_mode & ALLPERMS) == 0755 && is_same_folder(copy, original, depth);
    return (present.st_mode & ALLPERMS) == (depth == 0 ? 0644 : wanted.st_mode & ALLPERMS) &&
           is_same_content(copy, original);
}

bool tree_is_sealed_copy(const char *copy, const char *original)
{
    return is_same(copy, original, 0);
}
