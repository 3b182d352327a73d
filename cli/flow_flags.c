#include "cli/flow_flags.h"

#include "base/text.h"

#include <math.h>

bool flow_flags_read_words(const char *text, FlowSettings *settings, GError **error)
{
    if (!text || g_shell_parse_argv(text, NULL, &settings->more_words, NULL))
        return true;
    return fail(error, ERR_INPUT, "--args takes words as a shell would split them; not '%s'", text);
}

bool flow_flags_read_duration(const char *text, int least, int most, int *seconds, GError **error)
{
    double given;
    g_autofree char *from = text_from_seconds(least), *to = text_from_seconds(most);
    if (!text_parse_seconds(text, &given) || given < least || given > most)
        return fail(error, ERR_INPUT, "--duration takes a time from %s to %s; not '%s'", from, to, text);
    *seconds = (int)ceil(given);
    return true;
}
