/* Text that is safe to show, and the errors that carry it. */
#pragma once

#include "chatserver-shim/chatshim.h"

enum shim_keep {
    SHIM_KEEP_NOTHING,
    SHIM_KEEP_LINES, /* newlines and tabs stay */
};

/* Copies as many whole characters as fit, always with a final NUL, and returns how many bytes of
 * the input that took. Control characters and broken UTF-8 become \xNN. */
size_t shim_escape(char *escaped, size_t room, const char *bytes, size_t size, enum shim_keep keep);

/* Fills in the error unless it is NULL, and returns false for the caller to return in turn. */
bool shim_error(struct chatshim_error *error, enum chatshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* CHATSHIM_SYSTEM: "cannot ACTION: " and errno's text. */
bool shim_system_error(struct chatshim_error *error, const char *action);
bool shim_memory_error(struct chatshim_error *error);

/* CHATSHIM_REJECTED, from a JSON-RPC error object. */
bool shim_rejection(struct chatshim_error *error, const char *method, const json_t *object);

/* A member of an object if it is a string, or else "". */
const char *shim_string(const json_t *object, const char *key);
