/* Write an MCP server as a few functions and tables: `pkg-config --cflags --libs mcp-plugin`.
 *
 * Fill every struct with designated initializers, since later versions add members. A member that
 * is left out takes its default, and a table ends with a row of zeros. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MCP_DEFAULT_LINE_LIMIT ((size_t)64 * 1024 * 1024)

/* One request, valid until its handler returns. Use it from one thread at a time. */
struct mcp_call;

typedef void mcp_handler(struct mcp_call *call);

enum mcp_type {
    MCP_STRING,
    MCP_INTEGER,
    MCP_NUMBER,
    MCP_BOOLEAN,
    MCP_ARRAY,
    MCP_OBJECT,
};

/* An argument, or a member of a structured result. */
struct mcp_field {
    const char *name;
    enum mcp_type type;
    const char *description;
    bool optional;
    double minimum; /* both bounds are inclusive, and count only if minimum < maximum */
    double maximum;
    const char *const *choices; /* the strings allowed, ending with NULL */
    bool allows_nul;            /* the handler uses the string's length, so U+0000 is safe */
    const char *schema;         /* further JSON Schema keywords as JSON text: listed, not checked */
};

/* What a tool tells the client about its effects. */
enum mcp_hint {
    MCP_READ_ONLY = 1 << 0,
    MCP_ADDITIVE = 1 << 1,
    MCP_IDEMPOTENT = 1 << 2,
    MCP_CLOSED_WORLD = 1 << 3,
};

struct mcp_tool {
    const char *name;
    const char *description;
    mcp_handler *run;
    const struct mcp_field *arguments; /* checked before the handler runs */
    const struct mcp_field *results;   /* what mcp_structured must be given */
    const char *title;
    unsigned hints;
};

struct mcp_resource {
    const char *uri; /* or a template, whose {name} and {+name} become arguments */
    const char *name;
    const char *description;
    mcp_handler *run;
    const char *mime_type;
    const char *title;
};

struct mcp_prompt {
    const char *name;
    const char *description;
    mcp_handler *run;
    const struct mcp_field *arguments; /* strings only */
    const char *title;
};

struct mcp_server {
    const char *name;
    const char *version;
    const struct mcp_tool *tools;
    const struct mcp_resource *resources;
    const struct mcp_prompt *prompts;
    const char *instructions; /* for the model */
    size_t line_limit;        /* the longest request in bytes; 0 is MCP_DEFAULT_LINE_LIMIT */
};

/* Tables written in place, in C: .arguments = MCP_FIELDS({.name = "a"}, {.name = "b"}) */
#define MCP_FIELDS(...) ((const struct mcp_field[]){__VA_ARGS__, {0}})
#define MCP_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What the loader calls. */
__attribute__((visibility("default"))) void mcp_main(void);

/* Defines mcp_main to serve one `struct mcp_server`. */
#define MCP_MAIN(server)                \
    void mcp_main(void)                 \
    {                                   \
        if (!mcp_serve(&(server))) {    \
            perror("cannot serve MCP"); \
            exit(EXIT_FAILURE);         \
        }                               \
    }

/* Answers requests from standard input until the client leaves; false, with errno, if the streams
 * fail. In a program that uses this function, whatever else is written to standard output goes to
 * standard error, from the moment the program is loaded. */
bool mcp_serve(const struct mcp_server *server);

/* The same on any two descriptors, which stay open. It changes nothing else in the process. */
bool mcp_serve_on(const struct mcp_server *server, int input, int output);

/* Arguments. What these return belongs to the call. Absent or null gives NULL or the fallback. */
json_t *mcp_argument(const struct mcp_call *call, const char *name);
const char *mcp_string(const struct mcp_call *call, const char *name, const char *fallback);
long long mcp_integer(const struct mcp_call *call, const char *name, long long fallback);
double mcp_number(const struct mcp_call *call, const char *name, double fallback);
bool mcp_boolean(const struct mcp_call *call, const char *name, bool fallback);

/* The name of the tool or prompt, or the URI of the resource, that was asked for. */
const char *mcp_subject(const struct mcp_call *call);

/* Each of these three adds one block to a tool's result, one message to a prompt, or one part to a
 * resource. Text that is not UTF-8 is mended with U+FFFD. mcp_content takes any block that MCP
 * defines for that place, and steals the reference. */
void mcp_text(struct mcp_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
void mcp_bytes(struct mcp_call *call, const char *mime_type, const void *bytes, size_t size);
void mcp_content(struct mcp_call *call, json_t *block);

/* Sets a tool's structured result, and steals the reference to the object. A result with no other
 * content also carries it as text. */
void mcp_structured(struct mcp_call *call, json_t *object);

enum mcp_role {
    MCP_USER,
    MCP_ASSISTANT,
};

/* Who speaks the following messages of a prompt. The user speaks first. */
void mcp_speaker(struct mcp_call *call, enum mcp_role role);

/* Replaces the result with a failure. A tool's failure is shown to the model. */
void mcp_error(struct mcp_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says that a URI fits a resource's template, but that nothing is there. */
void mcp_not_found(struct mcp_call *call);

/* Tells a client that asked for it how far the work is. The total may be 0, the message NULL. */
void mcp_progress(struct mcp_call *call, double done, double total, const char *message);

/* Whether the client has cancelled the call or gone; if so, return, and no reply is sent. It never
 * waits. Pings are answered from within this function and the next. */
bool mcp_cancelled(struct mcp_call *call);

enum mcp_wait {
    MCP_READY,
    MCP_TIMED_OUT,
    MCP_CANCELLED,
};

/* Like poll(2) on one descriptor, but it also ends on cancellation. A descriptor of -1 makes it a
 * sleep, and a negative time-out is none. */
enum mcp_wait mcp_wait(struct mcp_call *call, int descriptor, short events, int milliseconds);

#ifdef __cplusplus
}
#endif
