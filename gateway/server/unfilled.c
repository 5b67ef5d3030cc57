#include "gateway/server/unfilled.h"

#include "lib/base/problem.h"
#include "lib/base/strings.h"

#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *const words_in_any_case[] = {
    "undefined",       "null", "none", "(null)",   "(none)",        "<no value>",
    "[object Object]", "\"\"", "''",   "\"null\"", "\"undefined\"",
};

/* In another letter case these are people's names. */
static const char *const exact_words[] = {"nil", "NaN", NULL};

static const struct template
{
    const char *opening;
    const char *closing;
    /* A real ID may hold these marks, so they count only around the whole value, and only if a
     * variable's name stands between them. A GUID in braces has digits, and so is no name. */
    bool needs_name;
}
templates[] = {
    {"{{", "}}", false}, {"${", "}", false},  {"#{", "}", false}, {"%{", "}", false},
    {"<%", "%>", false}, {"{%", "%}", false}, {"$(", ")", true},  {"$", "", true},
    {"{", "}", true},    {"<", ">", true},    {"%", "%", true},
};

static bool has_template(const char *value, const struct template *template)
{
    const char *opening = strstr(value, template->opening);

    if (opening == NULL)
        return false;

    const char *inside = opening + strlen(template->opening);
    size_t name_length = strspn(inside, LETTERS "_.- ");

    if (!template->needs_name)
        return strstr(inside, template->closing) != NULL;
    return opening == value && name_length > 0 &&
           strcmp(inside + name_length, template->closing) == 0;
}

bool value_is_unfilled(const char *value)
{
    for (size_t i = 0; i < COUNT(words_in_any_case); i++)
        if (strcasecmp(value, words_in_any_case[i]) == 0)
            return true;
    for (size_t i = 0; i < COUNT(templates); i++)
        if (has_template(value, &templates[i]))
            return true;
    return string_is_among(value, exact_words);
}
