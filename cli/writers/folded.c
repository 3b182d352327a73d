#include "cli/writers/folded.h"

#include "base/text.h"
#include "cli/writers/output.h"

#define RULE "---------------"

typedef struct {
    const char *text;
    json_t *hosts;
} Fold;

/* Equal counts stay in the site file's order, since this sort is stable. */
static int commonest_first(const void *a, const void *b)
{
    return (int)json_array_size(((const Fold *)b)->hosts) - (int)json_array_size(((const Fold *)a)->hosts);
}

/* A terminal shows a tab harmlessly, and tables need it. Every other control character is spelt out. */
static void write_lines(FILE *to, const char *prefix, const char *text)
{
    while (*text) {
        fputs(prefix, to);
        for (char after = '\t'; after == '\t';) {
            g_autofree char *piece = g_strndup(text, strcspn(text, "\t\n")),
                            *harmless = text_printable(piece);
            text += strlen(piece);
            after = *text;
            text += after != '\0';
            fprintf(to, "%s%c", harmless, after == '\t' ? '\t' : '\n');
        }
    }
}

static void write_output(const Fold *fold, const char *range)
{
    size_t count = json_array_size(fold->hosts);
    say(stdout, RULE);
    if (count > 1)
        say(stdout, "%s (%zu)", range, count);
    else
        say(stdout, "%s", range);
    say(stdout, RULE);
    write_lines(stdout, "", fold->text);
}

static void write_errors(const Fold *fold, const char *range)
{
    g_autofree char *prefix = g_strconcat(range, ": ", NULL);
    write_lines(stderr, prefix, fold->text);
}

static void write_trouble(const Fold *fold, const char *range)
{
    say(stderr, "rackwake: %s: %s", range, fold->text);
}

/* `hosts_by_text` has a list of names for each text. */
static void write_folds(json_t *hosts_by_text, void (*write)(const Fold *fold, const char *range))
{
    g_autoptr(GArray) folds = g_array_new(FALSE, FALSE, sizeof(Fold));
    Fold fold;
    json_object_foreach (hosts_by_text, fold.text, fold.hosts)
        g_array_append_val(folds, fold);
    g_array_sort(folds, commonest_first);
    for (guint i = 0; i < folds->len; i++) {
        g_autofree char *range = range_of(g_array_index(folds, Fold, i).hosts);
        write(&g_array_index(folds, Fold, i), range);
    }
}

static void add(json_t *hosts_by_text, const char *text, const json_t *host)
{
    if (text)
        json_array_append(json_ensure(hosts_by_text, text, json_array()), json_at(host, "name"));
}

/* Every line is printed with a line break, so a missing last one is no difference. */
static void add_lines(json_t *hosts_by_text, const char *text, const json_t *host)
{
    if (!text || !*text)
        return;
    g_autofree char *lines = g_strconcat(text, g_str_has_suffix(text, "\n") ? "" : "\n", NULL);
    add(hosts_by_text, lines, host);
}

void write_folded(const json_t *result)
{
    g_autoptr(json_t) outputs = json_object(), errors = json_object(), troubles = json_object();
    JSON_EACH (host, json_at(result, "hosts")) {
        add_lines(outputs, json_text(host, "stdout"), host);
        add_lines(errors, json_text(host, "stderr"), host);
        g_autofree char *status = g_strdup_printf("exited with status %d", (int)json_int(host, "status"));
        add(troubles, json_int(host, "status") ? status : NULL, host);
        add(troubles, json_text(host, "error"), host);
        add(troubles, json_at(host, "truncated") ? "the output is cut short; see --max-output" : NULL, host);
    }
    write_folds(outputs, write_output);
    fflush(stdout);
    write_folds(errors, write_errors);
    write_folds(troubles, write_trouble);
    if (json_array_size(json_at(result, "hosts")) == 0)
        say(stderr, "No host was chosen.");
}
