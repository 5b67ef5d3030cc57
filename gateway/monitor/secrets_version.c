/* A number that changes when a plugin's secrets do, by which the server knows to replace jails. The
 * monitor cannot read secrets, and asks gateway-secret-reader. */
#include "gateway/journal.h"
#include "gateway/monitor/monitor.h"
#include "gateway/secret_reader/request.h"
#include "lib/base/installed.h"
#include "lib/base/strings.h"

#include <bsd/string.h>
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define READER_PATH LIBEXEC_ROOT "/gateway-secret-reader"

enum {
    READER_TIMEOUT_MS = 2000
};

static int reader = -1;
static bool is_answer_overdue;

void secrets_version_start_reader(void)
{
    int ends[2];

    if (geteuid() != 0)
        return;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        children_spawn(STRINGS(READER_PATH), STRINGS(NULL),
                       (int[]){ends[1], STDERR_FILENO, STDERR_FILENO}, 3) < 0)
        journal_die("cannot run " READER_PATH ": %m; run install.sh again");
    close(ends[1]);
    reader = ends[0];
}

/* Without the reader a revoked secret could stay in use, so the gateway ends with it. */
static bool receive_answer(uint64_t *version, int timeout_ms)
{
    struct pollfd answer = {.fd = reader, .events = POLLIN};

    is_answer_overdue = TEMP_FAILURE_RETRY(poll(&answer, 1, timeout_ms)) != 1;
    if (!is_answer_overdue && recv(reader, version, sizeof *version, 0) != sizeof *version)
        journal_die(READER_PATH " has ended; start the gateway again");
    return !is_answer_overdue;
}

/* A secret may lie on a mount that hangs, and all users wait while we do. So we wait only once, and
 * ask nothing more until that late answer has come. */
static bool ask_reader(const struct permitted_request *permitted, uint64_t *version)
{
    struct secret_reader_request request = {0};
    struct manifest manifest;
    struct problem ignored;
    const char *profile = NULL;

    if (is_answer_overdue && !receive_answer(version, 0))
        return false;
    if (manifest_load(permitted->arena, permitted->plugin->name, &manifest, &ignored) &&
        manifest.egress.enabled)
        profile = client_choose_profile(permitted->arena, permitted->plugin, &manifest, &ignored);
    strlcpy(request.plugin, permitted->plugin->name, sizeof request.plugin);
    strlcpy(request.profile, profile != NULL ? profile : "", sizeof request.profile);
    if (send(reader, &request, sizeof request, MSG_NOSIGNAL) != sizeof request)
        journal_die(READER_PATH " has ended; start the gateway again");
    if (!receive_answer(version, READER_TIMEOUT_MS))
        journal_write(
            "plugin=%s: its secrets take too long to read, and until that ends no rotated "
            "secret is noticed; check the mount that holds them",
            request.plugin);
    return !is_answer_overdue;
}

/* All that a gateway sees which root did not start. See admin/store/secrets.h. */
static uint64_t time_of_folder(void)
{
    struct stat status = {0};

    stat(SECRETS_DIR, &status);
    return (uint64_t)status.st_mtim.tv_sec << 32 | (uint64_t)status.st_mtim.tv_nsec;
}

bool secrets_version_open(const struct permitted_request *permitted, int *descriptor,
                          struct problem *problem)
{
    uint64_t version;

    if (reader < 0)
        version = time_of_folder();
    else if (!ask_reader(permitted, &version))
        return problem_set(problem, "the reader of secrets has not answered");

    int file = memfd_create("version", MFD_CLOEXEC);

    if (file >= 0 && write(file, &version, sizeof version) == sizeof version) {
        *descriptor = file;
        return true;
    }
    problem_set(problem, "cannot pass the secrets' version on: %m");
    if (file >= 0)
        close(file);
    return false;
}
