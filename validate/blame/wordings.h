/* The table of what lines mean. */
#pragma once

#include "validate/blame/log.h"

typedef struct Wordings Wordings;

Wordings *wordings_new(void);
void wordings_free(Wordings *wordings);

/* `words` is a line without its prefixes, and `lower` the same in lower case. */
ClueKind wordings_classify(const Wordings *wordings, const char *words, const char *lower, size_t length);

/* Whether the line tells of a step of training. */
bool wordings_show_progress(const char *lower);
