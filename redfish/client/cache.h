/* The last few resources that one connection has read. A step starts again from its reads once its intent is
 * committed, and the next step begins with the same System. Any write forgets them all, so a change is always
 * read back from the BMC. */
#pragma once

#include "base/http.h"

#define RECENT_COUNT 6

typedef struct {
    struct {
        char *uri;
        HttpReply *reply;
        double at;
    } reads[RECENT_COUNT];
    guint next;
} Recent;

void recent_clear(Recent *recent);
void recent_add(Recent *recent, const char *uri, HttpReply *reply);

/* A shared reply, or NULL. */
HttpReply *recent_find(const Recent *recent, const char *uri);
