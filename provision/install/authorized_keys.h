/* The text of a host's authorized_keys file, and what `rotate ssh-key` makes of it.
 *
 * The team's keys stand between two marker lines. So the file itself says which keys to remove when the team
 * changes, whatever becomes of the ledger. Until it has the markers, the user-data of the host's install says
 * so. A key that is only somebody's ssh.key is not the team's: another operator or `watch` may depend on it.
 *
 * A "key" here is a line with one: [OPTIONS] TYPE BASE64 [COMMENT]. */
#pragma once

#include "base/common.h"

typedef struct {
    const char *own;              /* ssh.key */
    const char *previous;         /* ssh.previous_key; may be NULL */
    const char *const *team;      /* NULL when the site file names no team, whose keys are then left alone */
    const char *const *installed; /* the team at the host's install; may be NULL */
    bool removes_unlisted;
} WantedKeys;

/* `key` may be NULL. */
bool authorized_keys_have(const char *text, const char *key);

/* The text with `own` in it. A new line gets the options of the previous key's. */
char *authorized_keys_add_own(const char *text, const WantedKeys *wanted);

/* The text as it should end up. `own` never gets options that it lacked, and is never removed. Each key that
 * is left although the site file does not list it is named in `unlisted`, which may be NULL. */
char *authorized_keys_settle(const char *text, const WantedKeys *wanted, GPtrArray *unlisted);

/* Names each key that `text` has and `other` lacks, by its fingerprint and comment. */
GPtrArray *authorized_keys_missing_from(const char *other, const char *text);

/* The team's keys in user-data that rackwake has written, which come after the installer's own ssh.key. */
char **authorized_keys_of_install(const char *user_data, const char *user);
