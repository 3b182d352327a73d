#include "validate/parse/module.h"

#include "base/regex.h"
#include "base/text.h"
#include "validate/parse/lines.h"

#include <math.h>

#define NO_LIGHT (-40.0) /* the least that a module can tell; ethtool prints -inf for less */

/* Each format becomes fields: a map from each label, in lower case and with single spaces, to its value. */

static char *replace(const char *text, const char *pattern, const char *with)
{
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_RAW);
    return g_regex_replace_literal(regex, text, -1, 0, with, 0, NULL);
}

static void put_field(json_t *fields, const char *label, const char *value)
{
    g_autofree char *spaced = replace(label, "\\s+", " "), *key = g_ascii_strdown(g_strstrip(spaced), -1);
    if (!json_object_get(fields, key))
        json_put(fields, key, value);
}

/* Per-lane values may come as {"values": [...]}. */
static char *value_text(const json_t *value)
{
    if (json_is_number(value))
        return json_dumps(value, JSON_ENCODE_ANY);
    if (!json_is_object(value))
        return g_strdup(json_string_value(value));
    g_auto(GStrv) values = json_to_words(json_at(value, "values"));
    return g_strjoinv(",", values);
}

/* The tool's warnings may stand before and after the JSON. */
static bool read_json(const char *start, json_t *fields, GError **error)
{
    g_autofree char *valid = g_utf8_make_valid(start, -1);
    g_autoptr(json_t) json = json_loads(valid, JSON_DISABLE_EOF_CHECK, NULL);
    if (!json)
        return fail(error, ERR_INPUT, "its JSON is cut short");
    const char *title, *label, *message = json_text(json, "status/message");
    json_t *section, *value;
    json_object_foreach (json_at(json, "result/output"), title, section)
        json_object_foreach (section, label, value) {
            g_autofree char *text = value_text(value);
            put_field(fields, label, text);
        }
    if (json_quantity(json, "status/code") == 0)
        return true;
    g_autofree char *said = text_tail(message, 2);
    return fail(error, ERR_INPUT, "%.300s", *said ? said : "it reports an error");
}

static void read_lines(const char *text, json_t *fields)
{
    g_autoptr(GPtrArray) rows = lines_rows(text, "^([^:\\n]{1,80}):[ \\t]*(.*)$");
    FOR_EACH (char *, row, rows)
        put_field(fields, row[0], g_strstrip(row[1]));
}

static const char *field(json_t *fields, const char *label)
{
    return json_string_value(json_object_get(fields, label));
}

static double number_in(const char *text)
{
    char *rest;
    double number = text ? g_ascii_strtod(text, &rest) : NAN;
    return text && rest != text ? number : NAN;
}

/* mlxlink's "61 [-10..80]". A module that has no limits shows zeros. */
static void read_limits(const char *text, double *low, double *high)
{
    g_autoptr(GRegex) form =
        lines_pattern("\\[\\s*(-?\\d+(?:\\.\\d+)?)\\s*\\.\\.\\s*(-?\\d+(?:\\.\\d+)?)\\s*\\]");
    g_auto(GStrv) limits = lines_match(form, text);
    if (limits && number_in(limits[0]) < number_in(limits[1])) {
        *low = number_in(limits[0]);
        *high = number_in(limits[1]);
    }
}

static void add_lane(Light *light, double level)
{
    if (light->count < MODULE_MAX_LANES)
        light->lanes[light->count++] = level < NO_LIGHT ? NO_LIGHT : level;
}

static void read_mlxlink_light(const char *text, Light *light)
{
    g_auto(GStrv) lanes = g_strsplit(text ? text : "", ",", MODULE_MAX_LANES + 1);
    for (char **lane = lanes; *lane; lane++)
        add_lane(light, number_in(*lane));
    read_limits(text, &light->low, &light->high);
}

/* An InfiniBand link that no subnet manager has made active is in the state "Physical LinkUp". */
static void read_mlxlink(json_t *fields, Module *module)
{
    const char *state = field(fields, "state"), *temperature = field(fields, "temperature [c]");
    double width = number_in(field(fields, "width"));
    module->is_down = state && !text_matches(state, "^Active|LinkUp");
    module->width = width >= 1 && width <= MODULE_MAX_LANES ? (int)width : 0;
    module->temperature = number_in(temperature);
    read_limits(temperature, &(double){0}, &module->temperature_limit);
    read_mlxlink_light(field(fields, "rx power current [dbm]"), &module->received);
    read_mlxlink_light(field(fields, "tx power current [dbm]"), &module->sent);
    module->raw = (BitErrors){number_in(field(fields, "raw physical ber")), NAN};
    module->effective = (BitErrors){number_in(field(fields, "effective physical ber")),
                                    number_in(field(fields, "effective physical errors"))};
    module->symbol =
        (BitErrors){number_in(field(fields, "symbol ber")), number_in(field(fields, "symbol errors"))};
    module->has_bad_signal = text_matches(field(fields, "recommendation"), "Bad signal integrity");
    module->lacks_light = text_matches(field(fields, "cable technology"), "copper") ||
                          text_matches(field(fields, "cable type"), "passive") ||
                          same_nocase(field(fields, "digital diagnostic monitoring"), "No");
}

/* ethtool's "0.5012 mW / -3.00 dBm". */
static double level_in(const char *text)
{
    g_autofree char *level = lines_find(text, "(?<!\\S)(\\S+) dBm");
    return number_in(level);
}

/* The labels differ between SFP, QSFP and CMIS modules. Lanes come in their order. */
static void read_ethtool_light(json_t *fields, const char *names, Light *light)
{
    g_autofree char *pattern =
        g_strdup_printf("^(?:%s) ?(?:\\(chan(?:nel)? \\d+\\)|(.* threshold))?$", names);
    g_autoptr(GRegex) form = lines_pattern(pattern);
    const char *label;
    json_t *value;
    json_object_foreach (fields, label, value) {
        g_auto(GStrv) row = lines_match(form, label);
        if (!row)
            continue;
        double level = level_in(json_string_value(value));
        if (!*row[0])
            add_lane(light, level);
        else if (same(row[0], "low alarm threshold"))
            light->low = level;
        else if (same(row[0], "high alarm threshold"))
            light->high = level;
        else if (same(row[0], "low warning threshold"))
            light->low_warning = level;
    }
    if (light->low >= light->high)
        light->low = light->high = light->low_warning = NAN;
}

static void read_ethtool(json_t *fields, Module *module)
{
    module->temperature = number_in(field(fields, "module temperature"));
    module->temperature_limit = number_in(field(fields, "module temperature high alarm threshold"));
    read_ethtool_light(fields,
                       "(?:receiver|rcvr) signal (?:(?:average|avg) optical power|oma)|laser rx power",
                       &module->received);
    read_ethtool_light(fields, "laser (?:output|tx) power|transmit avg optical power", &module->sent);
    module->lacks_light = text_matches(field(fields, "transmitter technology"), "copper") ||
                          text_matches(field(fields, "connector"), "copper|RJ45");
}

bool module_parse(const char *text, Module *module, GError **error)
{
    Light dark = {.low = NAN, .high = NAN, .low_warning = NAN};
    *module = (Module){.temperature_limit = NAN, .received = dark, .sent = dark};
    g_autofree char *plain =
        replace(text ? text : "", "\x1b\\[[0-9;]*m", ""); /* mlxlink colours even a pipe */
    g_autoptr(json_t) fields = json_object();
    const char *brace = plain[0] == '{' ? plain : strstr(plain, "\n{");
    bool read = !brace || read_json(brace, fields, error);
    if (!brace)
        read_lines(plain, fields);
    read_mlxlink(fields, module);
    bool is_mlxlink = field(fields, "state") || field(fields, "temperature [c]") ||
                      field(fields, "rx power current [dbm]") || field(fields, "effective physical ber");
    if (!is_mlxlink)
        read_ethtool(fields, module);
    if (!read || is_mlxlink || field(fields, "identifier") || field(fields, "module temperature"))
        return read;
    g_autofree char *said = text_tail(g_strstrip(plain), 1);
    return fail(error, ERR_INPUT, "%.300s", *said && !brace ? said : "it describes no module");
}
