/* Asks the scheduler which of a rollout's queued hosts are busy, so that idle ones can go first. The answer
 * goes into each Turn's `jobs`. Only the dispatcher's thread may call these. */
#pragma once

#include "provision/services/turn.h"

typedef struct Survey Survey;

Survey *survey_new(Scheduler *scheduler);
void survey_free(Survey *survey);

/* Asks about these Turns, and waits for the answer. */
bool survey_take(Survey *survey, const GPtrArray *turns, GError **error);

/* Whether the last answer is at most this many seconds old. If not, it asks again in the background, in the
 * order of `turns`, and may stop once `wanted` are idle. Such an answer serves only once. A failure counts as
 * an answer that changes nothing, since each host is asked about again before anything is done. */
bool survey_is_fresh(Survey *survey, const GPtrArray *turns, guint wanted, double seconds);
