/* The names of images: [docker://]NAME[:TAG] or TRANSPORT:PATH[:TAG], then perhaps @sha256:... */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

struct image_name {
    const char *transport; /* as skopeo spells it, with its punctuation */
    bool is_local;
    const char *place;  /* a repository or a path */
    const char *tag;    /* or NULL */
    const char *digest; /* or NULL */
};

bool image_name_read(struct arena *arena, const char *reference, struct image_name *name,
                     struct problem *problem);
const char *image_name_write(struct arena *arena, const struct image_name *name);

/* Whether the text is "sha256:" and 64 lower-case digits. */
bool image_name_is_digest(const char *text);

/* Whether the name's registry is localhost or a loopback address. */
bool image_name_is_on_loopback(struct arena *arena, const struct image_name *name);

/* This machine's, such as "linux/amd64". */
const char *image_name_native_platform(struct arena *arena);

/* Whether [linux/]ARCHITECTURE[/VARIANT] is that. */
bool image_name_is_native_platform(struct arena *arena, const char *platform);
