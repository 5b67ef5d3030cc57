#include "gateway/server/key_sets.h"

#include "gateway/journal.h"
#include "gateway/server/http.h"
#include "gateway/server/loop.h"
#include "gateway/server/monitor_channel.h"
#include "gateway/server/token.h"
#include "lib/base/clock.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    LEAST_PAUSE_MS = 5 * 1000, /* between downloads, which anyone can trigger */
    FRESH_MS = 5 * 60 * 1000,
    USABLE_MS = 60 * 60 * 1000, /* while the issuer cannot be reached */
    LARGEST_KEY_SET = 256 * 1024,
};

struct key_set {
    LIST_ENTRY(key_set) link;
    json_t *keys;
    int64_t fetched_ms;
    int64_t tried_ms;
    /* During a fetch: */
    int control; /* otherwise -1 */
    int output;  /* the fetcher's stdout and stderr */
    struct buffer text;
    struct watcher watcher;
    char url[];
};

static LIST_HEAD(, key_set) key_sets;

static void end_fetch(struct key_set *set)
{
    const char *text = set->text.bytes != NULL ? set->text.bytes : "";
    json_t *keys = token_keys_of_set(text, set->text.length);

    set->tried_ms = clock_now_ms();
    if (keys != NULL) {
        json_decref(set->keys);
        set->keys = keys;
        set->fetched_ms = set->tried_ms;
    } else {
        /* The text is the fetcher's error, or else the body. JSON may hold a secret key. */
        journal_write("%s gave no key set with an RSA or EC key: %.300s", set->url,
                      strchr(text, '{') == NULL ? text : "(its JSON is not shown)");
    }
    loop_unwatch(set->output);
    close(set->output);
    close(set->control);
    set->control = -1;
    buffer_free(&set->text);
    http_readmit_postponed();
}

static void read_output(void *owner)
{
    struct key_set *set = owner;
    char bytes[4096];
    ssize_t size = read(set->output, bytes, sizeof bytes);

    if (size <= 0 || !buffer_add(&set->text, bytes, (size_t)size) ||
        set->text.length > LARGEST_KEY_SET)
        end_fetch(set);
}

static void begin_fetch(struct key_set *set, const struct client *client)
{
    struct monitor_request request = {.kind = MONITOR_START_FETCHER};
    int ends[2];

    if (set->control >= 0 || clock_now_ms() - set->tried_ms < LEAST_PAUSE_MS ||
        pipe2(ends, O_CLOEXEC) != 0)
        return;
    journal_debug("client=%s: fetching its key set", client->name);
    strlcpy(request.client, client->name, sizeof request.client);
    set->output = ends[0];
    if (loop_watch(set->output, EPOLLIN, &set->watcher))
        set->control = monitor_start_program(&request, (int[]){STDIN_FILENO, ends[1], ends[1]});
    close(ends[1]);
    if (set->control < 0) {
        loop_unwatch(set->output);
        close(set->output);
    }
}

static struct key_set *find_or_add_set(const struct client *client)
{
    struct key_set *set = LIST_FIRST(&key_sets);
    size_t size = strlen(client->keys_url) + 1;

    while (set != NULL && strcmp(set->url, client->keys_url) != 0)
        set = LIST_NEXT(set, link);
    if (set != NULL || (set = malloc(sizeof *set + size)) == NULL)
        return set;
    *set =
        (struct key_set){.tried_ms = -LEAST_PAUSE_MS, .control = -1, .watcher = {read_output, set}};
    memcpy(set->url, client->keys_url, size);
    LIST_INSERT_HEAD(&key_sets, set, link);
    return set;
}

const json_t *key_sets_find(const struct client *client)
{
    struct key_set *set = find_or_add_set(client);

    if (set == NULL || set->keys == NULL)
        return NULL;

    int64_t age_ms = clock_now_ms() - set->fetched_ms;

    if (age_ms > FRESH_MS)
        begin_fetch(set, client);
    return age_ms > USABLE_MS ? NULL : set->keys;
}

bool key_sets_fetch_again(const struct client *client)
{
    struct key_set *set = find_or_add_set(client);

    if (set != NULL)
        begin_fetch(set, client);
    return set != NULL && set->control >= 0;
}
