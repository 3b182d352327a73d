#include "validate/blame/case.h"
#include "validate/blame/prefix.h"

/* Hosts' clocks differ, and logs give whole seconds. */
#define CLOCK_SLACK_SECONDS 2

struct Onset {
    const Clue *first, *first_timed;
    GHashTable *by_log;
};

Onset *onset_new(void)
{
    return g_memdup2(&(Onset){.by_log = g_hash_table_new(NULL, NULL)}, sizeof(Onset));
}

void onset_free(Onset *onset)
{
    g_hash_table_unref(onset->by_log);
    g_free(onset);
}

void onset_add(Onset *onset, const Clue *clue)
{
    const Clue *known = g_hash_table_lookup(onset->by_log, clue->log);
    if (!known || clue->line < known->line)
        g_hash_table_insert(onset->by_log, (void *)clue->log, (void *)clue);
    if (!onset->first || (onset->first->log == clue->log && clue->line < onset->first->line))
        onset->first = clue;
    if (clue->stamp.moment && (!onset->first_timed || stamp_gap(onset->first_timed->stamp, clue->stamp) < 0))
        onset->first_timed = clue;
}

Onset *onset_of(const Case *job, guint kinds)
{
    Onset *onset = onset_new();
    for (ClueKind kind = 0; kind < CLUE_KINDS; kind++)
        FOR_EACH (const Clue, clue, kinds & KIND(kind) ? job->clues[kind] : NULL)
            if (!clue->is_survived)
                onset_add(onset, clue);
    return onset;
}

bool onset_is_earlier(const Onset *onset, const Clue *clue)
{
    return onset->first_timed && clue->stamp.moment &&
           stamp_gap(onset->first_timed->stamp, clue->stamp) > CLOCK_SLACK_SECONDS;
}

bool onset_precedes(const Onset *onset, const Clue *clue)
{
    if (onset_is_earlier(onset, clue))
        return true;
    const Clue *first = g_hash_table_lookup(onset->by_log, clue->log);
    if (!first || first->line >= clue->line)
        return false;
    bool are_timed = first->stamp.moment && clue->stamp.moment;
    return !are_timed || stamp_gap(first->stamp, clue->stamp) >= -CLOCK_SLACK_SECONDS;
}

const Clue *onset_first(const Onset *onset)
{
    return onset->first && onset_precedes(onset, onset->first) ? onset->first_timed : onset->first;
}
