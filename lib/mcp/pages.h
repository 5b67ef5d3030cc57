/* Lists and their pages. Whoever relays a list passes each page on as it comes. Only whoever needs
 * the whole list follows the cursors, with struct rpc_pages. */
#pragma once

#include "lib/mcp/methods.h"

#include <stdint.h>

/* Makes a result mean the same to every client. Its array becomes empty if it was null. A page
 * loses its next cursor if that is no text, is empty, or is the one that it was asked for with,
 * which may be NULL. False for a page that holds no array. The method may be NULL. */
bool rpc_result_normalize(const struct rpc_method *method, const json_t *asked_cursor,
                          json_t *result);

enum {
    RPC_RELAYED_CURSORS = 32
};

/* What a relay remembers of the pages that it passed on. Start with {0}; it holds no resources. */
struct rpc_relayed_pages {
    uint64_t digests[METHOD_COUNT]; /* of each method's last page that had a next cursor */

    /* The run of pages in which each was asked for with the cursor of the one before: */
    uint64_t first_page;
    uint64_t last_cursor;
    uint64_t cursors[RPC_RELAYED_CURSORS]; /* the first ones */
    size_t cursor_count;
};

/* rpc_result_normalize for a relay. A server that ignores cursors answers the request for its next
 * page with the same page again. That one's array is emptied, so that no item is listed twice.
 * A cursor that leads back to one of the first pages ends the list. */
bool rpc_result_relay(struct rpc_relayed_pages *relayed, const struct rpc_method *method,
                      const json_t *asked_cursor, json_t *result);

/* What has been seen of one list. Start with `struct rpc_pages pages = {0}`. */
struct rpc_pages {
    unsigned count;
    size_t weight;
    json_t *cursors; /* its keys are those that were followed */
    json_t *first_items;
    json_t *last_items;
};

enum rpc_page_step {
    RPC_PAGE_LAST,
    RPC_PAGE_MORE, /* ask again, with the page's nextCursor */
    RPC_PAGE_NO_LIST,
    RPC_PAGE_TOO_MANY, /* over RPC_MAX_PAGES, or over `max_weight` in all */
};

/* Normalizes the next page. A cursor that was followed before ends the list. A server that ignores
 * cursors sends a page again; that page's array is emptied, so that no item is listed twice. */
enum rpc_page_step rpc_pages_add(struct rpc_pages *pages, const struct rpc_method *method,
                                 json_t *page, size_t weight, size_t max_weight);

/* Leaves it ready for another list. */
void rpc_pages_free(struct rpc_pages *pages);
