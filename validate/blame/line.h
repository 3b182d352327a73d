/* Between log.c, which cuts lines and keeps facts, and line.c, which finds the facts in a line. */
#pragma once

#include "validate/blame/prefix.h"
#include "validate/blame/wordings.h"

struct LogReader {
    JobLog *log;
    Wordings *wordings;
    gint64 number; /* of the present line */
    guint failures;
    bool has_other_lines; /* than a list of addresses has */
    GHashTable *repeats, *placed;
    GHashTable *reports; /* by srun's task: the part of torchrun's report that is being read */
    size_t length;
    char text[LOG_MAX_LINE_BYTES + 1], lower[LOG_MAX_LINE_BYTES + 1];
};

void line_read(LogReader *reader, const char *line);

/* A copy that lasts as long as the log. Equal names get the same pointer, and NULL gets NULL. */
const char *reader_keep_name(LogReader *reader, const char *name);

/* These copy the speaker's names. A clue's other names must be kept already. */
void reader_add_clue(LogReader *reader, Clue clue, const char *text);
void reader_add_placement(LogReader *reader, Placement placement);
void reader_add_naming(LogReader *reader, const char *address, const char *name, bool is_listed);
