#include "iptables/probe.h"

#include "lib/policy/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(struct resolvers *resolvers, const char *address)
{
    if (strcmp(address, "0.0.0.0") == 0)
        address = "127.0.0.1";
    if (strcmp(address, "::") == 0)
        address = "::1";
    if (resolvers->count == RESOLVERS_MAX || strpbrk(address, "/[") != NULL)
        return;

    struct range *range = &resolvers->items[resolvers->count];

    if (range_parse(address, range) == NULL && range->ports.first == 0)
        resolvers->count++;
}

static void read_line(struct resolvers *resolvers, char *line)
{
    static const char keyword[] = "nameserver";

    if (strncmp(line, keyword, strlen(keyword)) != 0)
        return;

    char *rest = line + strlen(keyword);
    char *address = rest + strspn(rest, " \t");

    /* A link-local resolver is followed by % and its interface. */
    address[strcspn(address, " \t\r\n%#;")] = '\0';
    if (address != rest)
        add(resolvers, address);
}

/* Closes the file, which may be NULL. */
static void read_file(struct resolvers *resolvers, FILE *file)
{
    char *line = NULL;
    size_t size = 0;

    if (file != NULL) {
        while (getline(&line, &size, file) > 0)
            read_line(resolvers, line);
        free(line);
        fclose(file);
    }
    if (resolvers->count == 0)
        add(resolvers, "127.0.0.1");
}

void resolvers_read(struct resolvers *resolvers)
{
    resolvers->count = 0;
    read_file(resolvers, fopen(HOST_RESOLVER_FILE, "re"));
}

void resolvers_add(struct resolvers *resolvers, const char *text)
{
    read_file(resolvers, fmemopen((char *)text, strlen(text), "r"));
}
