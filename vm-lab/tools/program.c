#include "vm-lab/tools/program.h"

void process_end(Process *process, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(process->err, format, arguments);
    va_end(arguments);
    process->status = status;
    process->has_ended = true;
    process->is_listening = false;
}

static const struct option *option_of_letter(const struct option *table, int letter)
{
    while (table->name && table->val != letter)
        table++;
    return table;
}

static void complain(Process *process, int problem, const char *word)
{
    const char *name = process->program->name;
    if (problem == ':')
        g_string_append_printf(process->err, "%s: option requires an argument -- '%s'\n", name,
                               word + strspn(word, "-"));
    else if (g_ascii_isgraph(optopt) && !g_str_has_prefix(word, "--"))
        g_string_append_printf(process->err, "%s: invalid option -- '%c'\n", name, optopt);
    else
        g_string_append_printf(process->err, "%s: unrecognized option '%s'\n", name, word);
}

/* The fabric's mutex also guards getopt's own state. */
bool process_read_options(Process *process, char **argv, const struct option *table, const char **operand)
{
    g_autoptr(GString) letters = g_string_new(":");
    for (const struct option *option = table; option->name; option++)
        if (option->val)
            g_string_append_printf(letters, "%c%s", option->val, option->has_arg ? ":" : "");
    int count = (int)g_strv_length(argv), letter, index = 0;
    optind = 0;
    while ((letter = getopt_long(count, argv, letters->str, table, &index)) != -1) {
        if (letter == '?' || letter == ':') {
            complain(process, letter, argv[optind - 1]);
            return false;
        }
        const struct option *option = letter ? option_of_letter(table, letter) : &table[index];
        json_put(process->options, option->name, optarg ? optarg : "");
    }
    *operand = argv[optind];
    return true;
}

bool process_has(const Process *process, const char *option)
{
    return json_object_get(process->options, option);
}

gint64 process_number(const Process *process, const char *option, gint64 usual)
{
    const char *text = json_text(process->options, option);
    gint64 number = usual;
    return !text || g_ascii_string_to_signed(text, 10, 0, G_MAXINT, &number, NULL) ? number : -1;
}
