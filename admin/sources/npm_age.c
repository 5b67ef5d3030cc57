#include "admin/sources/npm_age.h"

#include "admin/parser/document.h"
#include "admin/sources/json_fields.h"
#include "lib/base/strings.h"

#include <string.h>
#include <sys/param.h>

enum {
    MINIMUM_AGE_S = 3 * 24 * 60 * 60,
    /* A project that publishes several packages together may publish a dependency last. */
    PUBLISHING_S = 60 * 60,
};

/* "2026-01-31T12:00:00.000Z", or with an offset. 0 for anything else. */
static time_t parse_date(const char *text)
{
    struct tm date = {0};
    const char *rest = text == NULL ? NULL : strptime(text, "%Y-%m-%dT%H:%M:%S", &date);

    if (rest == NULL)
        return 0;
    strptime(rest + strspn(rest, ".0123456789"), "%z", &date);

    long offset = date.tm_gmtoff;

    return timegm(&date) - offset;
}

/* `time` also lists versions that were withdrawn, so the releases come from `versions`. */
static void read_releases(struct arena *arena, const json_t *view, struct npm_history *history)
{
    const char *only = json_text(view, "versions");
    struct list versions = only != NULL ? WORDS(arena, arena_format(arena, "%s", only))
                                        : json_to_list(arena, json_object_get(view, "versions"));
    const char *latest = json_text(json_object_get(view, "dist-tags"), "latest");

    history->latest = latest != NULL ? arena_format(arena, "%s", latest) : NULL;
    history->count = versions.count;
    history->releases = arena_allocate(arena, versions.count * sizeof *history->releases);
    for (size_t index = 0; index < versions.count; index++) {
        const char *date = json_text(json_object_get(view, "time"), versions.items[index]);

        history->releases[index] = (struct npm_release){versions.items[index], parse_date(date)};
    }
}

/* npm prints nothing for a package with no `latest` tag, and may wrap its answer in an array. */
bool npm_age_read(struct job *job, const char *json, struct npm_history *history)
{
    if (json[strspn(json, " \n")] == '\0')
        return true;

    json_t *view =
        document_parse(TASK_JSON, json, strlen(json), "the answer of 'npm view'", job->problem);

    if (view == NULL)
        return false;
    read_releases(job->arena, json_is_array(view) ? json_array_get(view, 0) : view, history);
    json_decref(view);
    return true;
}

static time_t cutoff(void)
{
    return time(NULL) - MINIMUM_AGE_S;
}

static time_t date_of(const struct npm_history *history, const char *version)
{
    for (size_t index = 0; version != NULL && index < history->count; index++)
        if (strcmp(history->releases[index].version, version) == 0)
            return history->releases[index].published;
    return 0;
}

bool npm_age_is_young(const struct npm_history *history, const char *version)
{
    return date_of(history, version) > cutoff();
}

bool npm_age_are_all_young(const struct npm_history *history)
{
    for (size_t index = 0; index < history->count; index++)
        if (history->releases[index].published <= cutoff())
            return false;
    return history->count > 0;
}

const char *npm_age_flag(struct arena *arena, const struct npm_history *history, const char *named)
{
    time_t before = MAX(cutoff(), date_of(history, named) + PUBLISHING_S);
    char text[64] = "";
    struct tm date;

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&before, &date));
    return arena_format(arena, "--before=%s", text);
}

void npm_age_report(const struct job *job, const struct npm_history *history, const char *taken)
{
    if (date_of(history, taken) == 0) {
        job_report(job->name,
                   "took %s@%s; the registry gives it no date, so it may be under " NPM_AGE_TEXT
                   " old",
                   history->package, taken);
        return;
    }
    job_report(job->name, "took %s@%s, the newest release that is at least " NPM_AGE_TEXT " old",
               history->package, taken);
    if (npm_age_is_young(history, history->latest))
        job_report(job->name, "%s is newer; to take it now, name it: --npm=%s@%s", history->latest,
                   history->package, history->latest);
}
