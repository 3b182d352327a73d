#include "cli/writers/junit.h"

#include "base/text.h"
#include "cli/writers/output.h"
#include "inventory/finding.h"

typedef struct {
    GString *xml;
    int tests, failures, errors, skipped;
} Suite;

static void append_escaped(GString *xml, const char *text)
{
    g_autofree char *printable = text_printable(text), *escaped = g_markup_escape_text(printable, -1);
    g_string_append(xml, escaped);
}

static bool is_of(const json_t *finding, const char *check)
{
    const char *code = shown(finding, "code");
    return g_str_has_prefix(code, check) && code[strlen(check)] == '.';
}

static const char *tag_of(const char *verdict)
{
    if (same(verdict, "fail"))
        return "failure";
    if (same(verdict, "unknown"))
        return "error";
    return same(verdict, "skipped") ? "skipped" : "system-out";
}

static void add_case(Suite *suite, const json_t *host, const char *check, const char *verdict)
{
    const char *tag = tag_of(verdict);
    suite->tests++;
    suite->failures += same(tag, "failure");
    suite->errors += same(tag, "error");
    suite->skipped += same(tag, "skipped");
    g_autoptr(GString) text = g_string_new(NULL);
    JSON_EACH (finding, json_at(host, "findings")) {
        g_autofree char *line =
            g_strdup_printf("%s %s %s: %s -> %s", shown(finding, "result"), shown(finding, "code"),
                            shown(finding, "subject"), shown(finding, "message"), shown(finding, "remedy"));
        if (!is_of(finding, check))
            continue;
        append_escaped(text, line);
        g_string_append_c(text, '\n');
    }
    /* Host and check names need no escaping. */
    g_string_append_printf(suite->xml, "    <testcase classname=\"%s\" name=\"%s\"><%s", shown(host, "name"),
                           check, tag);
    if (same(tag, "failure") || same(tag, "error"))
        g_string_append_printf(suite->xml, " message=\"%.*s\"", (int)strcspn(text->str, "\n"), text->str);
    g_string_append_printf(suite->xml, ">%s</%s></testcase>\n", text->str, tag);
}

/* What is found outside the checks, such as an SSH login that fails, is a case too. */
static json_t *verdicts_of(const json_t *host)
{
    json_t *verdicts = json_copy(json_at(host, "checks"));
    JSON_EACH (finding, json_at(host, "findings")) {
        const char *code = shown(finding, "code"), *result = shown(finding, "result");
        g_autofree char *check = g_strndup(code, strcspn(code, "."));
        if (!json_text(verdicts, check) ||
            result_from_name(result) > result_from_name(json_text(verdicts, check)))
            json_put(verdicts, check, result);
    }
    if (json_at(host, "interrupted") || json_at(host, "error"))
        json_put(verdicts, "run", "unknown");
    return verdicts;
}

bool junit_write(const json_t *result, const char *path, GError **error)
{
    g_autoptr(GString) xml =
        g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rackwake\">\n");
    JSON_EACH (host, json_at(result, "hosts")) {
        g_autoptr(GString) cases = g_string_new(NULL);
        g_autoptr(json_t) verdicts = verdicts_of(host);
        Suite suite = {.xml = cases};
        const char *check;
        json_t *verdict;
        json_object_foreach (verdicts, check, verdict)
            add_case(&suite, host, check, json_string_value(verdict));
        g_string_append_printf(xml,
                               "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"%d\" "
                               "skipped=\"%d\">\n%s  </testsuite>\n",
                               shown(host, "name"), suite.tests, suite.failures, suite.errors, suite.skipped,
                               cases->str);
    }
    g_string_append(xml, "</testsuites>\n");
    return output_to_file(path, xml->str, error);
}
