/* The limits that span hosts in one run. Only the dispatcher's thread uses them, and hosts are opaque tokens
 * here.
 *
 * A counter has a number of places, and a queue for them. It may also halt: when the first hosts to make a
 * change under it all fail with one code, and none has passed, it gives no more places. */
#pragma once

#include "provision/engine/step.h"

typedef struct {
    const char *name;
    guint places;
    const char *waiting; /* what a host in its queue is said to wait for */

    bool tries_one_first; /* It has a single place until a host has passed. */
    guint halt_after;     /* how many first failures halt it; 0 for never */
    /* Adds the finding of a host that is turned away, and may raise an alarm. Needed with `halt_after`. */
    void (*turn_away)(Task *task, const char *common_failure);
} CounterRule;

typedef struct Counter Counter;

Counter *counter_new(const CounterRule *rule);
void counter_free(Counter *counter);
const CounterRule *counter_rule(const Counter *counter);

/* Takes a place if one is free and nobody is queueing for it. */
bool counter_try(Counter *counter);

void counter_queue(Counter *counter, void *token);
/* The first in the queue, which now has a place; NULL when there is no such host or no place. */
void *counter_admit(Counter *counter);
/* The first in the queue, which leaves it without a place; NULL when it is empty. */
void *counter_dismiss(Counter *counter);

/* The holder of a place has begun to change its host. */
void counter_started(Counter *counter, void *token);

/* Frees a place. `failure` is the code that ended the holder's work, or NULL when that passed. */
void counter_leave(Counter *counter, void *token, const char *failure);

/* The code with which the first hosts all failed, once the counter has halted; otherwise NULL. */
const char *counter_halted_by(const Counter *counter);

/* Keeps events of one key, such as the power-ons of a rack, apart in time. */
typedef struct Spacing Spacing;

Spacing *spacing_new(double seconds);
void spacing_free(Spacing *spacing);

/* Books the next free moment. The key is borrowed, and NULL need not wait. */
double spacing_book(Spacing *spacing, const char *key, double now);
