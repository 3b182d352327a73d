#include "redfish/client/cache.h"

#include "base/clock.h"

#define FRESH_SECONDS 3.0
#define MAX_BYTES (64 << 10)

static void forget(ReadCache *recent, guint index)
{
    g_clear_pointer(&recent->reads[index].uri, g_free);
    g_clear_pointer(&recent->reads[index].reply, http_reply_free);
}

void read_cache_clear(ReadCache *recent)
{
    for (guint i = 0; i < READ_CACHE_SIZE; i++)
        forget(recent, i);
}

/* What has a query is a list, which no step reads twice. */
void read_cache_add(ReadCache *recent, const char *uri, HttpReply *reply)
{
    if (reply->status != 200 || reply->body->len > MAX_BYTES || strchr(uri, '?'))
        return;
    guint index = recent->next++ % READ_CACHE_SIZE;
    forget(recent, index);
    recent->reads[index].uri = g_strdup(uri);
    recent->reads[index].reply = http_reply_share(reply);
    recent->reads[index].at = clock_now();
}

HttpReply *read_cache_find(const ReadCache *recent, const char *uri)
{
    for (guint i = 0; i < READ_CACHE_SIZE; i++)
        if (same(recent->reads[i].uri, uri) && clock_now() - recent->reads[i].at < FRESH_SECONDS)
            return http_reply_share(recent->reads[i].reply);
    return NULL;
}
