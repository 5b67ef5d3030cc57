/* Java's JKS format: a head, and an entry for each certificate. Java takes an entry's bytes in PEM
 * too, and reads the checksum that would follow only when it is given a password. */
#include "jail/builder/stage.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

/* Finds the next certificate, and moves `rest` past it. Returns NULL after the last. */
static const char *next_certificate(const char **rest)
{
    const char *start = strstr(*rest, BEGIN);
    const char *end = start == NULL ? NULL : strstr(start, END);

    if (end == NULL)
        return NULL;
    *rest = end + strlen(END);
    return start;
}

static void put_number(FILE *file, uint32_t number)
{
    number = htonl(number);
    fwrite(&number, sizeof number, 1, file);
}

bool keystore_write(int descriptor, const char *certificates)
{
    static char pending[64 * 1024];
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    uint32_t count = 0;

    if (file == NULL || setvbuf(file, pending, _IOFBF, sizeof pending) != 0)
        return false;
    for (const char *rest = certificates; next_certificate(&rest) != NULL;)
        count++;
    put_number(file, 0xfeedfeed);
    put_number(file, 2); /* the format's version */
    put_number(file, count);
    for (const char *start; (start = next_certificate(&certificates)) != NULL;) {
        put_number(file, 2);                      /* a trusted certificate */
        fprintf(file, "%c%c%08x", 0, 8, count--); /* its alias */
        put_number(file, 0);                      /* its date, in two halves */
        put_number(file, 0);
        fprintf(file, "%c%cX.509", 0, 5);
        put_number(file, (uint32_t)(certificates - start));
        fwrite(start, (size_t)(certificates - start), 1, file);
    }

    bool is_written = !ferror(file);

    return fclose(file) == 0 && is_written;
}
