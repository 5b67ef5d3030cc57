/* A plugin that tells what `switchboard try` has given it. */
#include "plugins/sdk/mcp-plugin.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void variable(struct mcp_call *call)
{
    const char *value = getenv(mcp_string(call, "name", ""));
    mcp_structured(call, json_pack("{s:s?}", "value", value));
}

static void read_file(struct mcp_call *call)
{
    char text[4096] = "";
    FILE *file = fopen(mcp_string(call, "path", ""), "re");
    if (!file) {
        mcp_error(call, "%m");
        return;
    }
    mcp_text(call, "%.*s", (int)fread(text, 1, sizeof text, file), text);
    (void)fclose(file);
}

static void connect_to(struct mcp_call *call)
{
    struct addrinfo *found;
    if (getaddrinfo(mcp_string(call, "host", ""), mcp_string(call, "port", ""), NULL, &found) != 0)
        abort();
    int descriptor = socket(found->ai_family, SOCK_STREAM, 0);
    if (descriptor >= 0 && connect(descriptor, found->ai_addr, found->ai_addrlen) == 0)
        mcp_text(call, "connected");
    else
        mcp_error(call, "%m");
    freeaddrinfo(found);
}

static void *open_packet_socket(void *error)
{
    *(int *)error = socket(AF_PACKET, SOCK_RAW, 0) < 0 ? errno : 0;
    return NULL;
}

/* From the main thread, twice; from another thread; and from a child. */
static void be_denied(struct mcp_call *call)
{
    int in_thread = 0;
    int status = 0;
    pthread_t thread;
    syscall(SYS_io_uring_setup, 0, NULL);
    int in_main = syscall(SYS_io_uring_setup, 0, NULL) < 0 ? errno : 0;
    if (pthread_create(&thread, NULL, open_packet_socket, &in_thread) == 0)
        pthread_join(thread, NULL);
    if (fork() == 0)
        _exit(setns(-1, 0));
    wait(&status);
    mcp_text(call, "%s %s %s", strerrorname_np(in_main), strerrorname_np(in_thread),
             sigabbrev_np(WTERMSIG(status)));
}

static void be_killed(struct mcp_call *call)
{
    mcp_text(call, "%d", unshare(0));
}

static void crash(struct mcp_call *call)
{
    (void)call;
    (void)fputs("last words\033[2J\n", stderr);
    (void)raise(SIGSEGV);
}

static void hang(struct mcp_call *call)
{
    (void)call;
    (void)fputs("hanging\n", stderr);
    pause();
}

static const struct mcp_tool tools[] = {
    {.name = "variable", .run = variable, .arguments = MCP_FIELDS({.name = "name"})},
    {.name = "read", .run = read_file, .arguments = MCP_FIELDS({.name = "path"})},
    {.name = "connect",
     .run = connect_to,
     .arguments = MCP_FIELDS({.name = "host"}, {.name = "port"})},
    {.name = "be_denied", .run = be_denied},
    {.name = "be_killed", .run = be_killed},
    {.name = "crash", .run = crash},
    {.name = "hang", .run = hang},
    {0},
};

static const struct mcp_server server = {.name = "probe", .tools = tools};

MCP_MAIN(server)
