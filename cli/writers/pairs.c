#include "cli/writers/pairs.h"

#include "cli/writers/output.h"

#define ROWS_OF_A_SCREEN 40 /* Beyond so many hosts, those that have passed on every rail share a row. */

static char *format_cell(const json_t *cell)
{
    static const struct {
        const char *result, *sign;
    } signs[] = {{"pass", ""}, {"fail", " FAIL"}, {"intermittent", " FLAKY"}, {"unknown", " ?"}};
    double rate = json_quantity(cell, "rate");
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (same(json_text(cell, "result"), signs[i].result))
            return g_strdup_printf(rate >= 100 ? "%.0f%s" : "%.3g%s", rate, signs[i].sign);
    return g_strdup("-");
}

static void add_row(GPtrArray *table, const char *name, const json_t *rails, const json_t *row)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_ptr_array_add(cells, g_strdup(name));
    JSON_EACH (rail, rails)
        g_ptr_array_add(cells, format_cell(json_object_get(row, json_string_value(rail))));
    table_add(table, (const char *const *)cells->pdata);
}

static bool has_passed(json_t *row)
{
    const char *rail;
    json_t *cell;
    json_object_foreach (row, rail, cell)
        if (!same(json_text(cell, "result"), "pass"))
            return false;
    return true;
}

static void keep_slowest(json_t *slowest, json_t *row)
{
    const char *rail;
    json_t *cell;
    json_object_foreach (row, rail, cell)
        if (!json_object_get(slowest, rail) ||
            json_quantity(cell, "rate") < json_quantity(json_object_get(slowest, rail), "rate"))
            json_object_set(slowest, rail, cell);
}

static void write_grid(const json_t *result)
{
    json_t *grid = json_at(result, "grid"), *rails = json_at(result, "rails"), *row;
    g_autoptr(json_t) headings = json_pack("[s]", "HOST"), slowest = json_object(), folded = json_array();
    json_array_extend(headings, rails);
    g_auto(GStrv) words = json_to_words(headings);
    g_autoptr(GPtrArray) table = table_new((const char *const *)words);
    const char *host;
    json_object_foreach (grid, host, row) {
        if (json_object_size(grid) <= ROWS_OF_A_SCREEN || !has_passed(row)) {
            add_row(table, host, rails, row);
            continue;
        }
        keep_slowest(slowest, row);
        json_array_append_new(folded, json_string(host));
    }
    g_autofree char *others = g_strdup_printf("slowest of %zu others", json_array_size(folded));
    if (json_array_size(folded))
        add_row(table, others, rails, slowest);
    table_write(table, stdout);
}

static char *describe_end(const json_t *end)
{
    const char *leaf = json_text(end, "leaf");
    return g_strconcat(shown(end, "host"), " ", shown(end, "adapter"), leaf ? " on " : "", leaf, NULL);
}

void write_pairs(const json_t *result)
{
    if (!json_at(result, "grid"))
        return;
    write_grid(result);
    say(stdout,
        "The figures are Gb/s in the slower direction, by %s from %s memory. Median: %.4g. Pairs: "
        "%" G_GINT64_FORMAT ". Rounds: %" G_GINT64_FORMAT ".",
        shown(result, "tool"), shown(result, "memory"), json_quantity(result, "median"),
        json_int(result, "pairs"), json_int(result, "rounds"));
    if (json_is_true(json_at(result, "one_rail_at_a_time")))
        say(stdout,
            "Most rails were slow while all of a host's were busy, so they were measured one at a time.");
    JSON_EACH (path, json_at(result, "paths")) {
        g_autofree char *one = describe_end(json_array_get(json_at(path, "ends"), 0)),
                        *other = describe_end(json_array_get(json_at(path, "ends"), 1));
        if (json_text(path, "error"))
            say(stdout, "Between %s and %s: %s", one, other, json_text(path, "error"));
        else
            say(stdout, "Between %s and %s: %.4g Gb/s", one, other, json_quantity(path, "rate"));
    }
}
