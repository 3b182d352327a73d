/* The last few resources that one connection has read. A step starts again from its reads once its intent is
 * committed, and the next step begins with the same System. Any write forgets them all, so a change is always
 * read back from the BMC. */
#pragma once

#include "base/http.h"

#define READ_CACHE_SIZE 6

typedef struct {
    struct {
        char *uri;
        HttpReply *reply;
        double at;
    } reads[READ_CACHE_SIZE];
    guint next;
} ReadCache;

void read_cache_clear(ReadCache *recent);
void read_cache_add(ReadCache *recent, const char *uri, HttpReply *reply);

/* A shared reply, or NULL. */
HttpReply *read_cache_find(const ReadCache *recent, const char *uri);
