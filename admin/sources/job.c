#include "admin/sources/job.h"

#include "admin/store/lock.h"
#include "admin/store/store.h"
#include "lib/base/escape.h"
#include "lib/base/strings.h"
#include "lib/os/accounts.h"
#include "lib/os/file.h"
#include "lib/os/process.h"
#include "lib/os/tree.h"
#include "lib/policy/catalog.h"
#include "lib/policy/path.h"
#include "lib/policy/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READ_LIMIT = 16 << 20,
    COPY_DEPTH = 16,
    NO_GROUP = 65534,
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static volatile sig_atomic_t arrived_signal;

void job_report(const char *name, const char *format, ...)
{
    char text[LINE_SIZE];
    size_t length = (size_t)snprintf(text, sizeof text, "%.200s: ", name);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - length, format, arguments);
    va_end(arguments);
    escape_write_line(STDERR_FILENO, "", text);
}

static void note_signal(int number)
{
    arrived_signal = number;
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void handle_signals(void (*handler)(int))
{
    for (size_t index = 0; index < COUNT(ending_signals); index++)
        if (signal(ending_signals[index], handler) == SIG_IGN)
            signal(ending_signals[index], SIG_IGN);
}

bool job_check_interrupt(struct job *job)
{
    return arrived_signal == 0 || problem_set(job->problem, "interrupted; nothing was changed");
}

/* A plugin under this account could trace a download, and read the registry's credentials. */
static bool serves_no_profile(struct job *job)
{
    struct list names;

    if (!catalog_names(job->arena, PROFILES_DIR, ".ini", &names, job->problem))
        return false;
    for (size_t index = 0; index < names.count; index++) {
        struct profile profile;
        struct account account;
        struct problem ignored;

        if (profile_load(job->arena, names.items[index], &profile, &ignored) &&
            account_of_profile(&profile.ini, &account, &ignored) &&
            (account.uid == job->account.uid || account.gid == job->account.gid))
            return problem_set(job->problem,
                               "the profile '%s' has the user or group " INSTALLER_USER
                               ", which is kept for installing; give it an account of its own",
                               profile.name);
    }
    return true;
}

static bool find_account(struct job *job)
{
    if (!accounts_create(job->arena, INSTALLER_USER, "", job->problem))
        return false;

    const struct passwd *user = getpwnam(INSTALLER_USER);

    if (user == NULL || user->pw_uid == 0 || user->pw_gid == 0 || user->pw_uid == (uid_t)-1 ||
        user->pw_gid == (gid_t)-1)
        return problem_set(job->problem, "the account " INSTALLER_USER " is not an unprivileged "
                                         "one; remove it, and it will be made afresh");
    job->account = (struct account){INSTALLER_USER, user->pw_uid, user->pw_gid};
    return serves_no_profile(job);
}

const char *job_path(const struct job *job, const char *path)
{
    return arena_format(job->arena, "%s%s", job->draft, path);
}

bool job_make_folder(struct job *job, const char *path)
{
    const char *host = job_path(job, path);

    return file_make_folder(host, 0755, job->problem) &&
           (chown(host, job->account.uid, job->account.gid) == 0 ||
            problem_set(job->problem, "cannot give %s to " INSTALLER_USER ": %m", host));
}

static bool make_folders(struct job *job)
{
    return file_make_folder(job_path(job, JOB_GIVEN), 0755, job->problem) &&
           job_make_folder(job, JOB_BUILD) && job_make_folder(job, JOB_REGISTRY) &&
           job_make_folder(job, JOB_HOME);
}

static bool open_to_installer(struct job *job)
{
    if (!find_account(job))
        return false;
    lock_release();
    /* Other users must not see into the draft: it will hold credentials, and an image's setuid
     * files. */
    if (chown(job->draft, 0, job->account.gid) != 0 || chmod(job->draft, 0710) != 0)
        return problem_set(job->problem, "cannot open %s to " INSTALLER_USER ": %m", job->draft);
    return true;
}

bool job_begin(struct job *job)
{
    handle_signals(note_signal);
    return store_draft(job->arena, &job->draft, job->problem) && open_to_installer(job) &&
           make_folders(job);
}

bool job_begin_for_trial(struct job *job)
{
    handle_signals(note_signal);
    job->is_for_trial = true;
    job->account = (struct account){INSTALLER_USER, geteuid(), getegid()};
    job->draft = mkdtemp(arena_format(job->arena, JOB_TRIAL_DIR "/mcp-try-XXXXXX"));
    if (job->draft == NULL)
        return problem_set(job->problem,
                           "cannot make a folder in " JOB_TRIAL_DIR ": %m; make room there");
    if (geteuid() == 0 && !(lock_take(job->problem) && open_to_installer(job)))
        return false;
    return make_folders(job);
}

void job_end(struct job *job)
{
    struct problem ignored;

    if (job->draft != NULL)
        tree_remove(job->draft, &ignored);
    handle_signals(SIG_DFL);
    if (arrived_signal != 0)
        raise(arrived_signal);
}

/* Temporary files need not survive a crash, so they are not flushed to disk. */
static bool write_from(struct job *job, int source, const char *path)
{
    const char *host = job_path(job, path);

    if (!file_make_folder(string_folder(job->arena, host), 0755, job->problem))
        return false;

    int target = open(host, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool good = target >= 0 && file_copy_content(source, target);

    file_close(target);
    return good || problem_set(job->problem, "cannot write %s: %m", host);
}

bool job_write(struct job *job, const char *path, const char *text)
{
    int source = file_in_memory(text);
    bool good = source >= 0 ? write_from(job, source, path)
                            : problem_set(job->problem, "cannot hold a file in memory: %m");

    file_close(source);
    return good;
}

static bool copy_entry(struct job *job, const char *source, const char *path, int depth)
{
    struct stat status;
    struct list names;

    /* A file that is missing or unreadable below the top is skipped: folders such as
     * /etc/containers may hold keys that only root can read. */
    if (stat(source, &status) != 0 || access(source, R_OK) != 0)
        return (depth > 0 && (errno == ENOENT || errno == EACCES)) ||
               problem_set(job->problem, "cannot read %s: %m", source);
    if (S_ISREG(status.st_mode)) {
        int descriptor = open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        bool good = descriptor >= 0 ? write_from(job, descriptor, path)
                                    : problem_set(job->problem, "cannot read %s: %m", source);

        file_close(descriptor);
        return good;
    }
    if (!S_ISDIR(status.st_mode))
        return true;
    if (depth == COPY_DEPTH)
        return problem_set(job->problem, "%s lies too deep; look for a link that loops", source);
    if (!file_make_folder(job_path(job, path), 0755, job->problem) ||
        !file_list_folder(job->arena, source, &names, job->problem))
        return false;
    for (size_t index = 0; index < names.count; index++)
        if (!copy_entry(job, path_join(job->arena, source, names.items[index]),
                        path_join(job->arena, path, names.items[index]), depth + 1))
            return false;
    return true;
}

bool job_copy(struct job *job, const char *source, const char *path)
{
    return copy_entry(job, source, path, 0);
}

/* Refuses to write through a symbolic link. One can be there if a folder above was copied earlier,
 * and its owner has since replaced that link with a real folder. */
static bool crosses_no_link(struct job *job, const char *inside, const char *source)
{
    struct stat status;

    for (; strcmp(inside, "/") != 0; inside = string_folder(job->arena, inside))
        if (lstat(job_path(job, inside), &status) == 0 && S_ISLNK(status.st_mode))
            return problem_set(job->problem,
                               "%s changed meanwhile; try again when nothing is using it", source);
    return true;
}

/* Copies with the rights of the user who named the source. That user cannot reach the draft, so
 * root opens the destination first. */
static bool copy_as_author(struct job *job, const char *source, const char *copy, bool is_folder)
{
    const struct passwd *user = getpwuid(job->author);
    gid_t group = user != NULL ? user->pw_gid : NO_GROUP;

    if (geteuid() != 0)
        return problem_set(job->problem,
                           "a file of UID %u names %s; if it is meant, name it yourself with "
                           "--npm, --python or --image",
                           job->author, source);
    if (!file_make_folder(is_folder ? copy : string_folder(job->arena, copy), 0755, job->problem))
        return false;

    int flags = is_folder ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
    int target = open(copy, flags | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool good = target >= 0 && fchown(target, job->author, group) == 0 &&
                process_act_as(job->author, group);
    int original = good ? open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;

    if (original < 0 || (!is_folder && !file_copy_content(original, target)))
        good = problem_set(job->problem,
                           "cannot copy %s with the rights of UID %u, whose file named it: %m; if "
                           "it is meant, name it yourself with --npm, --python or --image",
                           source, job->author);
    else if (is_folder)
        good =
            tree_copy(source, arena_format(job->arena, "/proc/self/fd/%d/.", target), job->problem);
    process_act_as_root();
    file_close(original);
    file_close(target);
    return good;
}

/* A package's folder may be anyone's, so its links are not followed with root's rights. */
bool job_copy_in(struct job *job, const char *area, const char *source, const char **inside)
{
    char real[PATH_MAX];
    struct stat status;

    if (realpath(source, real) == NULL || stat(real, &status) != 0)
        return problem_set(job->problem, "cannot read %s: %m", source);
    if (path_is_within(job->draft, real))
        return problem_set(job->problem, "%s holds %s; name a folder below it", real,
                           job->is_for_trial ? JOB_TRIAL_DIR : "the plugin store");
    *inside = arena_format(job->arena, "%s%s", area, real);

    const char *copy = job_path(job, *inside);

    if (!crosses_no_link(job, *inside, source))
        return false;
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return true;
    if (job->author != 0 && job->author != geteuid() && strcmp(area, JOB_GIVEN) == 0)
        return tree_remove(copy, job->problem) &&
               copy_as_author(job, real, copy, S_ISDIR(status.st_mode));
    if (!S_ISDIR(status.st_mode))
        return job_copy(job, real, *inside);
    return tree_remove(copy, job->problem) && file_make_folder(copy, 0755, job->problem) &&
           tree_copy(real, copy, job->problem);
}

int job_open(const struct job *job, const char *folder, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int top = open(job_path(job, folder), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    long descriptor = -1;

    /* openat2 fails with EAGAIN on a ".." if any mount or rename on the machine happens at the same
     * time. */
    for (int tries = 0; top >= 0 && descriptor < 0 && tries < 100; tries++) {
        descriptor = syscall(SYS_openat2, top, path, &how, sizeof how);
        if (errno != EAGAIN)
            break;
    }
    file_close(top);
    return (int)descriptor;
}

bool job_read(struct job *job, const char *folder, const char *path, char **text, size_t *size)
{
    int descriptor = job_open(job, folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0)
        return problem_set(job->problem, "cannot read %s among what was fetched: %m", path);

    bool good =
        file_read_descriptor(job->arena, descriptor, path, READ_LIMIT, text, size, job->problem);

    file_close(descriptor);
    return good;
}
