#include "lib/mcp/pages.h"

#include "lib/mcp/limits.h"

bool rpc_result_normalize(const struct rpc_method *method, const json_t *asked_cursor,
                          json_t *result)
{
    if (method == NULL || method->array_key == NULL)
        return true;
    if (json_is_null(json_object_get(result, method->array_key)))
        json_object_set_new(result, method->array_key, json_array());
    if (!rpc_method_has(method, RPC_IS_PAGED))
        return true;

    const json_t *cursor = json_object_get(result, "nextCursor");

    if (!rpc_is_string(cursor) || json_string_length(cursor) == 0 ||
        json_equal(cursor, asked_cursor))
        json_object_del(result, "nextCursor");
    return json_is_array(json_object_get(result, method->array_key));
}

/* FNV-1a of the page's items and its next cursor. */
static uint64_t digest_page(const json_t *items, const json_t *cursor)
{
    struct buffer text = {0};
    uint64_t digest = 0xcbf29ce484222325;

    rpc_dump(&text, items);
    rpc_dump(&text, cursor);
    for (size_t i = 0; i < text.length; i++)
        digest = (digest ^ (unsigned char)text.bytes[i]) * 0x100000001b3;
    buffer_free(&text);
    return digest;
}

static uint64_t digest_cursor(const struct rpc_method *method, const json_t *cursor)
{
    return digest_page(NULL, cursor) + rpc_method_id(method);
}

/* Adds a page that has a next cursor to the run, or starts another run with it. */
static void end_if_cyclic(struct rpc_relayed_pages *relayed, const struct rpc_method *method,
                          const json_t *asked_cursor, json_t *page, uint64_t page_digest)
{
    uint64_t next = digest_cursor(method, json_object_get(page, "nextCursor"));

    if (digest_cursor(method, asked_cursor) != relayed->last_cursor) {
        relayed->first_page = page_digest;
        relayed->cursor_count = 0;
    }
    for (size_t i = 0; i < relayed->cursor_count; i++) {
        if (relayed->cursors[i] != next)
            continue;
        if (page_digest == relayed->first_page)
            json_array_clear(json_object_get(page, method->array_key));
        json_object_del(page, "nextCursor");
        return;
    }
    relayed->last_cursor = next;
    if (relayed->cursor_count < RPC_RELAYED_CURSORS)
        relayed->cursors[relayed->cursor_count++] = next;
}

bool rpc_result_relay(struct rpc_relayed_pages *relayed, const struct rpc_method *method,
                      const json_t *asked_cursor, json_t *result)
{
    const json_t *cursor = json_object_get(result, "nextCursor");

    if (rpc_method_has(method, RPC_IS_PAGED) && rpc_is_string(cursor)) {
        json_t *items = json_object_get(result, method->array_key);
        uint64_t *last = &relayed->digests[rpc_method_id(method)];
        uint64_t digest = digest_page(items, cursor);

        if (!json_equal(cursor, asked_cursor)) {
            *last = digest;
            end_if_cyclic(relayed, method, asked_cursor, result, digest);
        } else if (*last == digest) {
            json_array_clear(items);
        }
    }
    return rpc_result_normalize(method, asked_cursor, result);
}

/* The copies are shallow, and keep the arrays as they are now even if their owner extends them. */
static void empty_if_repeated(struct rpc_pages *pages, json_t *items)
{
    if (json_equal(items, pages->first_items) || json_equal(items, pages->last_items)) {
        json_array_clear(items);
        return;
    }
    json_decref(pages->last_items);
    pages->last_items = json_copy(items);
    if (pages->first_items == NULL)
        pages->first_items = json_incref(pages->last_items);
}

enum rpc_page_step rpc_pages_add(struct rpc_pages *pages, const struct rpc_method *method,
                                 json_t *page, size_t weight, size_t max_weight)
{
    if (!rpc_result_normalize(method, NULL, page))
        return RPC_PAGE_NO_LIST;
    pages->weight += weight;
    if (++pages->count > RPC_MAX_PAGES || pages->weight > max_weight)
        return RPC_PAGE_TOO_MANY;
    empty_if_repeated(pages, json_object_get(page, method->array_key));

    const json_t *cursor = json_object_get(page, "nextCursor");
    const char *text = json_string_value(cursor);

    if (cursor == NULL || json_object_getn(pages->cursors, text, json_string_length(cursor))) {
        json_object_del(page, "nextCursor");
        return RPC_PAGE_LAST;
    }
    if (pages->cursors == NULL)
        pages->cursors = json_object();
    /* Should memory run out here, the limit on pages still ends a cycle. */
    json_object_setn_new_nocheck(pages->cursors, text, json_string_length(cursor), json_true());
    return RPC_PAGE_MORE;
}

void rpc_pages_free(struct rpc_pages *pages)
{
    json_decref(pages->cursors);
    json_decref(pages->first_items);
    json_decref(pages->last_items);
    *pages = (struct rpc_pages){0};
}
