/* The library's errors, whose text is safe to show. */
#pragma once

#include "chatserver-shim/chatshim.h"

/* Fills in the error unless it is NULL, and returns false for the caller to return in turn. */
bool shim_error(struct chatshim_error *error, enum chatshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* CHATSHIM_SYSTEM: "cannot ACTION: " and errno's text. */
bool shim_system_error(struct chatshim_error *error, const char *action);
bool shim_memory_error(struct chatshim_error *error);

/* CHATSHIM_REJECTED, from a JSON-RPC error object. */
bool shim_rejection(struct chatshim_error *error, const char *method, const json_t *object);
