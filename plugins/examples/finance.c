/* Reads a ledger from PostgreSQL. libpq's own variables (PGHOST, PGDATABASE, ...) say where it is.
 * A model's text reaches the server only as the parameters of fixed statements. */
#include "plugins/sdk/mcp-plugin.h"

#include <poll.h>
#include <postgresql/libpq-fe.h>

enum {
    DEFAULT_ROWS = 20
};

struct query {
    const char *statement;
    int parameter_count;
    const char *parameters[4];
};

/* One connection serves every call. */
static PGconn *database;

static void disconnect(void)
{
    PQfinish(database);
    database = NULL;
}

static bool connect_once(void)
{
    static const char *const keys[] = {"fallback_application_name", "client_encoding",
                                       "connect_timeout", NULL};
    const char *timeout = getenv("PGCONNECT_TIMEOUT");
    const char *const values[] = {"mcp-finance", "UTF8", timeout ? timeout : "10", NULL};
    if (!database)
        database = PQconnectdbParams(keys, values, 0);
    return PQstatus(database) == CONNECTION_OK;
}

static void abandon_query(void)
{
    char ignored[256];
    PGcancel *cancel = PQgetCancel(database);
    if (cancel)
        PQcancel(cancel, ignored, sizeof ignored);
    PQfreeCancel(cancel);
    disconnect();
}

/* NULL if the connection failed or the call was cancelled. */
static PGresult *attempt(struct mcp_call *call, const struct query *query)
{
    if (!connect_once() || !PQsendQueryParams(database, query->statement, query->parameter_count,
                                              NULL, query->parameters, NULL, NULL, 0))
        return NULL;
    while (PQisBusy(database)) {
        if (mcp_wait(call, PQsocket(database), POLLIN, -1) == MCP_CANCELLED) {
            abandon_query();
            return NULL;
        }
        if (!PQconsumeInput(database))
            return NULL;
    }
    PGresult *result = PQgetResult(database);
    for (PGresult *rest; (rest = PQgetResult(database));)
        PQclear(rest);
    return result;
}

/* The rows, or NULL after mcp_error. A kept connection may have died with the server; statements
 * only read, so it is safe to send one again on a new connection. */
static PGresult *run(struct mcp_call *call, const struct query *query)
{
    bool was_connected = database;
    PGresult *result = attempt(call, query);
    if (was_connected && database && PQstatus(database) != CONNECTION_OK) {
        PQclear(result);
        disconnect();
        result = attempt(call, query);
    }
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        return result;
    const char *reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    mcp_error(call, "PostgreSQL: %s", reason ? reason : PQerrorMessage(database));
    if (!result || PQstatus(database) != CONNECTION_OK)
        disconnect();
    PQclear(result);
    return NULL;
}

/* Every value stays a string, since a JSON number would round money. */
static json_t *row_of(const PGresult *result, int row)
{
    json_t *object = json_object();
    for (int column = 0; column < PQnfields(result); column++) {
        json_t *value = PQgetisnull(result, row, column)
                            ? json_null()
                            : json_string(PQgetvalue(result, row, column));
        if (json_object_set_new(object, PQfname(result, column), value) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static void answer(struct mcp_call *call, const struct query *query)
{
    PGresult *result = run(call, query);
    if (!result)
        return;
    json_t *rows = json_array();
    for (int row = 0; row < PQntuples(result); row++)
        if (json_array_append_new(rows, row_of(result, row)) != 0)
            mcp_error(call, "Out of memory");
    PQclear(result);
    mcp_structured(call,
                   json_pack("{s:s*, s:o}", "currency", getenv("LEDGER_CURRENCY"), "rows", rows));
}

static void get_balances(struct mcp_call *call)
{
    const struct query query = {
        .statement = "SELECT account, sum(amount) AS balance FROM transactions"
                     " WHERE $1::text IS NULL OR account = $1 GROUP BY account ORDER BY account",
        .parameter_count = 1,
        .parameters = {mcp_string(call, "account", NULL)},
    };
    answer(call, &query);
}

static void list_transactions(struct mcp_call *call)
{
    char limit[24];
    (void)snprintf(limit, sizeof limit, "%lld", mcp_integer(call, "limit", DEFAULT_ROWS));
    const struct query query = {
        .statement = "SELECT to_char(booked, 'YYYY-MM-DD') AS date, account, description, amount"
                     " FROM transactions WHERE ($1::text IS NULL OR account = $1)"
                     " AND booked BETWEEN $2::date AND $3::date"
                     " ORDER BY booked DESC, id DESC LIMIT $4::integer",
        .parameter_count = 4,
        .parameters = {mcp_string(call, "account", NULL), mcp_string(call, "from", "-infinity"),
                       mcp_string(call, "to", "infinity"), limit},
    };
    answer(call, &query);
}

static const struct mcp_field selection[] = {
    {.name = "account", .description = "Only this account.", .optional = true},
    {.name = "from", .description = "The first day, as YYYY-MM-DD.", .optional = true},
    {.name = "to", .description = "The last day, as YYYY-MM-DD.", .optional = true},
    {.name = "limit",
     .type = MCP_INTEGER,
     .description = "The most rows to return. The default is 20.",
     .optional = true,
     .minimum = 1,
     .maximum = 1000},
    {0},
};

static const struct mcp_field table[] = {
    {.name = "currency", .optional = true},
    {.name = "rows", .type = MCP_ARRAY, .description = "Amounts are exact decimal strings."},
    {0},
};

static const struct mcp_tool tools[] = {
    {
        .name = "get_balances",
        .description = "The balance of each account in the ledger.",
        .run = get_balances,
        .arguments =
            MCP_FIELDS({.name = "account", .description = "Only this account.", .optional = true}),
        .results = table,
        .hints = MCP_READ_ONLY | MCP_CLOSED_WORLD,
    },
    {
        .name = "list_transactions",
        .description = "Transactions from the ledger, newest first.",
        .run = list_transactions,
        .arguments = selection,
        .results = table,
        .hints = MCP_READ_ONLY | MCP_CLOSED_WORLD,
    },
    {0},
};

static const struct mcp_server server = {.name = "finance", .version = VERSION, .tools = tools};

MCP_MAIN(server)
