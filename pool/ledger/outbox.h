/* Messages for the site's hooks. Each is stored with the change that it tells of, and stays until its hook
 * has taken it. Those of one topic, which is a host or a repair, go out in order. */
#pragma once

#include "pool/ledger/ledger.h"

/* Within a transaction. They take `fields`. */
void outbox_post(Ledger *ledger, HookEvent event, const char *topic, json_t *fields);
void outbox_post_state(Ledger *ledger, const Record *record, const char *previous);
/* Tells that the record's former name is out of service, and what state its new name has. */
void outbox_post_rename(Ledger *ledger, const Record *record, const char *former_name);

/* For each hook that has messages: {name, waiting, error}. */
json_t *outbox_summary(Ledger *ledger);
/* The hook's oldest message that has failed, or else its oldest; NULL when none waits. */
char *outbox_sample(Ledger *ledger, const char *hook);

bool outbox_drop(Ledger *ledger, const char *hook, GError **error);

/* One hook's messages, on a connection of their own, for one thread. The ledger must outlive it. */
typedef struct OutboxReader OutboxReader;

OutboxReader *outbox_reader_open(const Ledger *ledger, const char *hook, GError **error);
void outbox_reader_close(OutboxReader *reader);

/* A failure with ERR_CANCELLED says that the message was not tried, and ends the attempt. */
typedef bool (*Deliver)(const char *message, void *data, GError **error);

/* Delivers what waits, unless another process is doing so. A message that fails holds up only its own topic,
 * and a few failures in a row end the attempt. False after any failure. */
bool outbox_reader_deliver(OutboxReader *reader, Deliver deliver, void *data);
