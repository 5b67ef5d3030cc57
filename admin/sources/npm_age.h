/* Holds back npm releases that are under three days old. Most poisoned releases are found and
 * withdrawn sooner. npm's --before does the choosing, for dependencies too; this gives it the date,
 * and says what came of it. */
#pragma once

#include "admin/sources/job.h"

#include <time.h>

#define NPM_AGE_TEXT "3 days"

/* What a registry says about one package. Start with zeroes, which mean that it says nothing. */
struct npm_history {
    const char *package;
    const char *latest; /* the version with that tag, or NULL */
    size_t count;
    struct npm_release {
        const char *version;
        time_t published; /* 0 if the registry gives no date */
    } * releases;
};

/* The fields that `npm view --json` must print for npm_age_read. */
#define NPM_HISTORY_FIELDS "name", "dist-tags", "versions", "time"

bool npm_age_read(struct job *job, const char *json, struct npm_history *history);

/* Whether the registry offers that version, and dates it within the last three days. */
bool npm_age_is_young(const struct npm_history *history, const char *version);

/* Whether it offers releases, and all are young. */
bool npm_age_are_all_young(const struct npm_history *history);

/* The flag --before. If the administrator has named a version, it lets that version through, with
 * its dependencies as they were at its release. `named` may be NULL. */
const char *npm_age_flag(struct arena *arena, const struct npm_history *history, const char *named);

/* Says which release was taken where none was named, and why. */
void npm_age_report(const struct job *job, const struct npm_history *history, const char *taken);
