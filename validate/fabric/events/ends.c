#include "validate/fabric/events/ends.h"

#include "base/text.h"
#include "validate/fabric/naming.h"
#include "validate/parse/lines.h"

#define GUID "\\b(?:0x)?([0-9a-fA-F]{10,16})"
#define KIND "(Switch|Computer|Host): *"
#define ADAPTER "^(HCA-\\d+|mlx\\d_\\w+|ib[a-z]\\w+)"

static char **find(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = lines_pattern(pattern);
    return lines_match(regex, text);
}

static guint64 hex(const char *digits)
{
    return g_ascii_strtoull(digits, NULL, 16);
}

static void set_kind(EventEnd *end, const char *word)
{
    end->kind = same(word, "Switch") ? END_SWITCH : END_HOST;
}

static void set_port(EventEnd *end, const char *guid, const char *number)
{
    end->guid = hex(guid);
    end->is_port_guid = true;
    end->number = naming_port_number(number);
}

/* "16", "1/8/2", "HCA-10" or "HCA-10/1". */
static void read_port(EventEnd *end, const char *text)
{
    g_auto(GStrv) adapter = find(text, ADAPTER "(?:/(\\d+))?$");
    if (adapter) {
        end->kind = END_HOST;
        set_text(&end->adapter, adapter[0]);
    }
    int number = naming_port_number(adapter ? adapter[1] : text);
    if (number)
        end->number = number;
}

/* "NAME", "NAME:PORT", "NAME ADAPTER" or "MF0;NAME:MODEL/U1". A factory's text, which has more words, names
 * nothing. */
static void read_name(EventEnd *end, const char *text)
{
    g_auto(GStrv) parts = find(text, "^ *(?:MF0;)?([^ :]+)(?: +([^ :]+))? *(?::(.*))?$");
    if (!parts || (*parts[1] && !text_matches(parts[1], ADAPTER)) || text_matches(parts[0], "^N/?A$"))
        return;
    set_text(&end->device, parts[0]);
    read_port(end, parts[1]);
    read_port(end, parts[2]);
}

/* "default(1) / Switch: NAME / NA / 16". */
static void read_path(EventEnd *end, const char *text)
{
    g_auto(GStrv) path = find(text, KIND "(.+)");
    if (!path)
        return;
    set_kind(end, path[0]);
    g_auto(GStrv) steps = g_strsplit(path[1], " / ", 4);
    read_name(end, steps[0]);
    for (char **step = steps + 1; *step; step++)
        read_port(end, g_strstrip(*step));
}

/* An end is "(Switch:NAME:1/17/1) GUID:33" or "(Computer:NAME (GUID)) GUID:1". In old logs it is
 * "GUID (Switch: NAME) : 33". An event of a flap has "node: GUID port: 33". */
static bool read_worded_ends(EventEnd *ends, const char *message)
{
    static const struct {
        const char *pattern;
        int kind, name, guid, number;
    } forms[] = {
        {"\\(" KIND "([^()]*?) *(?:\\([^()]*\\))?\\) *" GUID ":(\\d+)", 0, 1, 2, 3},
        {GUID " *\\(" KIND "([^()]*?) *(?:\\([^()]*\\))?\\) *: *(\\d+)", 1, 2, 0, 3},
        {"node: *" GUID ",? +port: *(\\d+)", -1, -1, 0, 1},
    };
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(forms) && count < 2; i++) {
        g_autoptr(GPtrArray) rows = lines_rows(message, forms[i].pattern);
        for (guint row_i = 0; row_i < rows->len && count < 2; row_i++) {
            char **row = rows->pdata[row_i];
            EventEnd *end = &ends[count++];
            if (forms[i].kind >= 0) {
                set_kind(end, row[forms[i].kind]);
                read_name(end, row[forms[i].name]);
            }
            set_port(end, row[forms[i].guid], row[forms[i].number]);
        }
    }
    return count > 0;
}

/* The object has the surest GUIDs, and the message has the names, in either order. */
static bool read_link(const UfmEvent *event, EventEnd *ends)
{
    bool is_worded = read_worded_ends(ends, event->message);
    g_auto(GStrv) pair = NULL;
    for (const char *const *text = WORDS(event->object, event->id, event->message); *text && !pair; text++)
        pair = find(*text, GUID "_(\\d+)(?: +TO +Dest: *|:)" GUID "_(\\d+)");
    if (!pair)
        return is_worded;
    int first = ends[0].guid == hex(pair[2]) || ends[1].guid == hex(pair[0]);
    set_port(&ends[first], pair[0], pair[1]);
    set_port(&ends[!first], pair[2], pair[3]);
    return true;
}

static void read_object(const UfmEvent *event, EventEnd *end)
{
    read_path(end, event->object);
    g_auto(GStrv) id = find(event->id, "^" GUID "(?:_(\\d+))?$"),
                  port = find(event->message, "^Port " GUID "_(\\d+)");
    if (port)
        set_port(end, port[0], port[1]);
    else if (id && *id[1])
        set_port(end, id[0], id[1]);
    else if (id)
        end->guid = hex(id[0]);
}

static void read_peer(const UfmEvent *event, EventEnd *end)
{
    g_autofree char *path = lines_find(event->message, "Peer info: (.*?)\\.? *$"),
                    *name = lines_find(event->message, "Peer Port (.*?) is considered");
    if (path)
        read_path(end, path);
    else if (name && text_matches(name, KIND))
        read_path(end, name);
    else if (name)
        read_name(end, name);
}

/* "Site configuration changes: GUID (NAME) node is Down", "NODE_GUID = GUID", or "Module PS 2 on NAME(IP)".
 */
static void read_device(const UfmEvent *event, EventEnd *end)
{
    read_object(event, end);
    if (end->guid || end->device)
        return;
    g_auto(GStrv) node = find(event->message, GUID "\\b(?: *\\((?:" KIND ")?([^()]*)\\))?");
    g_autofree char *name = lines_find(event->message, "(?:changes: (?:Switch: *)?| on )([^ ()]+)[ (]");
    if (node) {
        end->guid = hex(node[0]);
        read_name(end, node[2]);
    }
    if (name && !end->device && !text_matches(name, "^" GUID "$"))
        read_name(end, name);
}

void event_ends_read(const UfmEvent *event, EventEnds *ends)
{
    *ends = (EventEnds){0};
    if (event_is_of_device(event)) {
        read_device(event, &ends->ends[0]);
    } else if (text_matches(event->object, KIND) || !read_link(event, ends->ends)) {
        read_object(event, &ends->ends[0]);
        read_peer(event, &ends->ends[1]);
    }
}

void event_ends_clear(EventEnds *ends)
{
    for (int i = 0; i < 2; i++) {
        g_free(ends->ends[i].device);
        g_free(ends->ends[i].adapter);
    }
}
