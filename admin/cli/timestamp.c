#include "admin/cli/timestamp.h"

#include "lib/base/problem.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    MOST_DIGITS = 9
};

bool timestamp_read_age(const char *text, time_t *timestamp)
{
    static const struct {
        const char *name;
        time_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    size_t digits = strspn(text, DIGITS);
    time_t now = time(NULL);

    for (size_t index = 0; index < COUNT(units) && digits > 0 && digits <= MOST_DIGITS; index++) {
        time_t age = strtol(text, NULL, 10) * units[index].seconds;

        if (strcmp(text + digits, units[index].name) == 0) {
            *timestamp = age < now ? now - age : 0;
            return true;
        }
    }
    return false;
}

static time_t midnight(int days_ago)
{
    const time_t now = time(NULL);
    const struct tm *today = localtime(&now);

    return mktime(&(struct tm){.tm_year = today->tm_year,
                               .tm_mon = today->tm_mon,
                               .tm_mday = today->tm_mday - days_ago,
                               .tm_isdst = -1});
}

/* Returns what follows the time of day. A fraction of a second is dropped. */
static const char *read_clock(const char *text, struct tm *parts)
{
    text = strptime(text, "%H:%M", parts);
    if (text != NULL && *text == ':')
        text = strptime(text, ":%S", parts);
    if (text != NULL && *text == '.')
        text += 1 + strspn(text + 1, DIGITS);
    return text;
}

static bool read_date(const char *text, time_t *timestamp)
{
    struct tm parts = {.tm_isdst = -1};
    struct tm zone = {0};
    const char *rest = strspn(text, DIGITS) == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;

    if (rest != NULL && (*rest == 'T' || *rest == ' '))
        rest = read_clock(rest + 1, &parts);
    if (rest == NULL)
        return false;

    const int day = parts.tm_mday;
    const bool has_zone = *rest != '\0';

    if (has_zone)
        rest = strptime(rest, "%z", &zone);
    *timestamp = has_zone ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts);
    /* mktime and timegm turn 30 February into a day in March, so the day is compared afterwards. */
    return rest != NULL && *rest == '\0' && parts.tm_mday == day;
}

bool timestamp_read(const char *text, time_t *timestamp)
{
    if (strcmp(text, "today") != 0 && strcmp(text, "yesterday") != 0)
        return timestamp_read_age(text, timestamp) || read_date(text, timestamp);
    *timestamp = midnight(strcmp(text, "today") == 0 ? 0 : 1);
    return true;
}
