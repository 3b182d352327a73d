/* Which of a BMC's passwords to log in with: bmc.password, the previous one, or the factory's.
 *
 * The record says which of them worked last, and holds nothing of their values. So it is only a hint, which
 * an edit of the site file or a restored ledger can make wrong. A wrong hint costs one refused login: each
 * other password is then tried once, and the record is put right. */
#pragma once

#include "provision/options.h"

/* `factory` is NULL unless it may be needed. */
void passwords_prepare(Task *task, const char *factory, bool tries_it_first);

/* Chooses again from the record, which another run has changed. */
void passwords_choose_again(Task *task);

const char *passwords_current(const Task *task);

/* Both are NULL for one that the host lacks, or that is the same as bmc.password. */
const char *passwords_factory(const Task *task);
const char *passwords_previous(const Task *task);

/* How many characters of bmc.password the current one has, if the BMC has cut it short; otherwise 0. */
int passwords_cut_length(const Task *task);

/* The shortest such part. NULL unless the password is being changed, and is longer. */
const char *passwords_shortest_cut(const Task *task);

/* After a request to change it. Unless `is_sure`, the others are tried if this one is refused. */
void passwords_expect(Task *task, const char *password, bool is_sure);

/* Whether a change has been asked for, and no login has shown what came of it. */
bool passwords_are_in_doubt(const Task *task);

/* After a refusal, moves on to one that has not been tried. False when there is none. */
bool passwords_try_next(Task *task);
int passwords_count_refused(const Task *task);

/* Puts on record that the current one has worked. */
void passwords_note_success(Task *task);
/* Whether any run may have changed it since then. */
bool passwords_have_changed(const Task *task);

/* Takes every password of the host out of a text that another program has written. */
void passwords_scrub(const Host *host, GString *text);
