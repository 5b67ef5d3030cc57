/* Prints the body of each URL, or "failed". */
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    CURL *curl = curl_easy_init();

    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, getenv("TOKEN"));
    for (int i = 1; i < argc; i++) {
        curl_easy_setopt(curl, CURLOPT_URL, argv[i]);
        puts(curl_easy_perform(curl) == CURLE_OK ? "" : "failed");
    }
    curl_easy_cleanup(curl);
    return 0;
}
