/* JSON Schema writes its patterns as JavaScript does. The C library matches them, once they are
 * rewritten as POSIX writes them. What POSIX cannot express, such as a lookahead, is unusable. */
#include "lib/base/problem.h"
#include "plugins/sdk/sdk.h"

#include <ctype.h>
#include <locale.h>
#include <regex.h>
#include <string.h>

#define SPACES                                                                                  \
    " \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" \
    "\u2028\u2029\u202f\u205f\u3000\ufeff"

static const struct {
    char letter;
    const char *members;
} escapes[] = {
    {'d', "0-9"}, {'w', "0-9A-Za-z_"}, {'s', SPACES}, {'t', "\t"},
    {'n', "\n"},  {'r', "\r"},         {'f', "\f"},   {'v', "\v"},
};

static const char *members_of(char letter)
{
    for (size_t i = 0; i < COUNT(escapes); i++)
        if (escapes[i].letter == letter)
            return escapes[i].members;
    return NULL;
}

/* Rewrites a character class. `at` points after its "["; returns the place after its "]", or NULL.
 * POSIX has no backslash escapes inside brackets, so an escaped x becomes [.x.]. */
static const char *rewrite_class(struct buffer *posix, const char *at)
{
    buffer_add_string(posix, *at == '^' ? "[^" : "[");
    at += *at == '^';
    if (*at == ']')
        return NULL;
    for (; *at != ']'; at++) {
        bool is_escaped = *at == '\\';
        at += is_escaped;
        if (is_escaped && members_of(*at))
            buffer_add_string(posix, members_of(*at));
        else if (!*at || (is_escaped && !ispunct((unsigned char)*at)))
            return NULL;
        else if (is_escaped || *at == '[')
            buffer_add_format(posix, "[.%c.]", *at);
        else
            buffer_add(posix, at, 1);
    }
    buffer_add_string(posix, "]");
    return at + 1;
}

static bool rewrite_escape(struct buffer *posix, char letter)
{
    if (members_of(letter))
        return buffer_add_format(posix, "[%s]", members_of(letter));
    if (letter == 'D' || letter == 'W' || letter == 'S')
        return buffer_add_format(posix, "[^%s]", members_of((char)tolower(letter)));
    return ispunct((unsigned char)letter) && buffer_add_format(posix, "[[.%c.]]", letter);
}

static bool rewrite(struct buffer *posix, const char *at)
{
    buffer_add_string(posix, "");
    while (at && *at) {
        char character = *at++;
        if (character == '[')
            at = rewrite_class(posix, at);
        else if (character == '\\')
            at = rewrite_escape(posix, *at) ? at + 1 : NULL;
        else if (character == '.')
            buffer_add_string(posix, "[^\n\r]");
        else
            buffer_add(posix, &character, 1);
        if (!at)
            return false;
        /* Whether a group captures or a repetition is lazy changes nothing about what matches. */
        if (character == '(' && *at == '?')
            at = at[1] == ':' ? at + 2 : NULL;
        else if (strchr("*+?}", character) && *at == '?')
            at++;
    }
    return at && !posix->has_failed;
}

static enum sdk_match match_posix(const char *pattern, const char *text, size_t length)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return SDK_UNUSABLE;
    regmatch_t whole = {.rm_eo = (regoff_t)length};
    int outcome = regexec(&compiled, text, 1, &whole, REG_STARTEND);
    regfree(&compiled);
    return outcome == 0 ? SDK_MATCHES : SDK_DIFFERS;
}

static locale_t utf8_locale;

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!utf8_locale) /* then a character of several bytes counts as several */
        utf8_locale = newlocale(LC_CTYPE_MASK, "C", NULL);
}

enum sdk_match sdk_pattern_match(const char *pattern, const char *text, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t before = uselocale(utf8_locale);
    struct buffer posix = {0};
    enum sdk_match outcome =
        rewrite(&posix, pattern) ? match_posix(posix.bytes, text, length) : SDK_UNUSABLE;
    if (posix.has_failed)
        outcome = SDK_DIFFERS;
    buffer_free(&posix);
    uselocale(before);
    return outcome;
}
