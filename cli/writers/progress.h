/* Shows a run on stderr: on a terminal, the hosts of each state and the slowest ones; otherwise each event.
 */
#pragma once

#include "provision/engine/dispatcher.h"

typedef struct {
    bool live;
    int lines; /* drawn last time */
    double since, drawn_at;
} Display;

Observer progress_begin(Display *display);

/* Takes the live view off the screen. */
void progress_end(Display *display);
