#include "admin/store/library_check.h"

#include "admin/parser/library.h"
#include "lib/os/file.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const faults[LIBRARY_NO_FAULT] = {
    [LIBRARY_NOT_ELF] = "is not a shared library; for a script or a program, add its folder and "
                        "give the command after --",
    [LIBRARY_OTHER_PROCESSOR] = "was built for another kind of processor; build it for this one",
    [LIBRARY_NOT_SHARED] = "is not a shared library; link it with -shared -fPIC",
    [LIBRARY_CUT_SHORT] = "is cut short; copy or build it again",
    [LIBRARY_NO_ENTRY_POINT] =
        "does not export " LIBRARY_ENTRY_POINT "; define it, in C++ as extern \"C\"",
};

int library_open(const char *path, struct problem *problem)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct arena arena = {0};
    struct library library;

    if (descriptor < 0) {
        problem_set(problem, "cannot read %s: %m", path);
        return -1;
    }

    bool good = library_inspect(&arena, descriptor, &library, problem) &&
                (library.fault == LIBRARY_NO_FAULT ||
                 problem_set(problem, "%s %s", path, faults[library.fault]));

    arena_free(&arena);
    /* The parser shared the descriptor's offset. */
    if (good && lseek(descriptor, 0, SEEK_SET) == 0)
        return descriptor;
    if (good)
        problem_set(problem, "cannot read %s: %m", path);
    file_close(descriptor);
    return -1;
}

bool library_check(const char *path, struct problem *problem)
{
    int descriptor = library_open(path, problem);

    file_close(descriptor);
    return descriptor >= 0;
}
