/* gateway-fetcher URL downloads a JWT key set by HTTPS, and writes it to stdout. If it cannot, it
 * says why on stderr. It is a process of its own so that gateway-server needs no right to connect
 * or to open files, and so that whatever the issuer sends is read by a process that holds no
 * secret. */
#include "lib/os/confine.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TIMEOUT_SECONDS = 5, /* Open WebUI gives a handshake 10 */
    MOST_REDIRECTS = 3,
};

static int fail(const char *cause)
{
    fputs(cause, stderr);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct problem problem;
    char cause[CURL_ERROR_SIZE] = "";

    if (argc != 2)
        return fail("this program is the gateway's own");
    if (!confine(CONFINE_FETCHER, &problem))
        return fail(problem.text);

    CURL *transfer = curl_easy_init();

    if (transfer == NULL || curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "https") != CURLE_OK)
        return fail("cannot set libcurl up");
    curl_easy_setopt(transfer, CURLOPT_URL, argv[1]);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "mcp-switchboard/" VERSION);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(transfer, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(transfer, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, cause);

    CURLcode result = curl_easy_perform(transfer);

    if (result != CURLE_OK)
        return fail(cause[0] != '\0' ? cause : curl_easy_strerror(result));
    return fflush(stdout) == 0 ? EXIT_SUCCESS : fail("cannot pass the key set on");
}
