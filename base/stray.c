#include "base/stray.h"

#include "base/text.h"

#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

/* By parts of words, so that it holds for a misspelt key too. */
static bool names_secret(const char *key)
{
    for (const char *const *part = WORDS("pas", "pw", "word", "secret", "token", "key", "url"); *part; part++)
        if (strcasestr(key, *part))
            return true;
    return false;
}

/* To YAML, `{username: root password:hunter2}` is one long user name. */
static bool has_swallowed_secret(const Node *key, const Node *value)
{
    if (!value->text || value->style != STYLE_PLAIN || same(key->text, "command") ||
        !strchr(value->text, ' '))
        return false;
    return text_matches(value->text, "\\s(password|initial_password|api_key|token):\\S");
}

void stray_mark(const GPtrArray *pairs, Problems *problems)
{
    guint secret_line = 0;
    for (guint i = 0; i + 1 < pairs->len; i += 2) {
        Node *key = pairs->pdata[i], *value = pairs->pdata[i + 1];
        if (!key->text)
            continue;
        bool is_word = !key->text[strspn(key->text, WORD_LETTERS)];
        if (!is_word || same(value->text, "") || key->place.line == secret_line)
            key->may_be_secret = true;
        if (names_secret(key->text))
            secret_line = value->place.line;
        if (has_swallowed_secret(key, value)) {
            problems_add(problems, value->place,
                         "this value runs on into a secret; each key needs a comma or a line of its own "
                         "before it, and a colon and a space after it");
            value->text = "...";
        }
    }
}
