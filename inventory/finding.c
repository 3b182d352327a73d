#include "inventory/finding.h"

static const char *const result_names[] = {"skipped", "pass", "warn", "unknown", "fail"};

static const CodeInfo codes[] = {
#define CODE(name, code, result, meaning, remedy) {code, RESULT_##result, meaning, remedy},
#include "inventory/codes/all.def"
#undef CODE
};

const char *result_name(Result result)
{
    return result_names[result];
}

Result result_from_name(const char *name)
{
    for (Result result = RESULT_SKIPPED; result <= RESULT_FAIL; result++)
        if (same(name, result_names[result]))
            return result;
    return RESULT_UNKNOWN;
}

const CodeInfo *code_info(Code code)
{
    return &codes[code];
}

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
}

Finding *findings_add(GPtrArray *findings, Code code, const char *subject, const char *format, ...)
{
    Finding *finding = g_new0(Finding, 1);
    va_list args;
    va_start(args, format);
    finding->message = g_strdup_vprintf(format, args);
    va_end(args);
    finding->subject = g_strdup(subject);
    finding_set_code(finding, code);
    g_ptr_array_add(findings, finding);
    return finding;
}

Result findings_worst(const GPtrArray *findings)
{
    Result worst = RESULT_PASS;
    FOR_EACH (const Finding, finding, findings)
        worst = MAX(worst, finding->result);
    return worst;
}

const Finding *findings_find(const GPtrArray *findings, Code code)
{
    FOR_EACH (const Finding, finding, findings)
        if (finding_is(finding, code))
            return finding;
    return NULL;
}

bool findings_have(const GPtrArray *findings, const Finding *wanted)
{
    FOR_EACH (const Finding, finding, findings)
        if (same(finding->code, wanted->code) && g_strcmp0(finding->subject, wanted->subject) == 0)
            return true;
    return false;
}

Finding *finding_copy(const Finding *finding)
{
    Finding copy = {g_strdup(finding->code),    finding->result,           g_strdup(finding->subject),
                    g_strdup(finding->message), g_strdup(finding->remedy), g_strdup(finding->expected),
                    g_strdup(finding->seen)};
    return g_memdup2(&copy, sizeof copy);
}

void finding_free(Finding *finding)
{
    if (!finding)
        return;
    g_free(finding->code);
    g_free(finding->subject);
    g_free(finding->message);
    g_free(finding->remedy);
    g_free(finding->expected);
    g_free(finding->seen);
    g_free(finding);
}

void finding_set_values(Finding *finding, const char *expected, const char *seen)
{
    set_text(&finding->expected, expected);
    set_text(&finding->seen, seen);
}

void finding_set_code(Finding *finding, Code code)
{
    set_text(&finding->code, codes[code].code);
    set_text(&finding->remedy, codes[code].remedy);
    finding->result = codes[code].result;
}

bool finding_is(const Finding *finding, Code code)
{
    return same(finding->code, codes[code].code);
}

bool finding_of_check(const Finding *finding, const char *check)
{
    return g_str_has_prefix(finding->code, check) && finding->code[strlen(check)] == '.';
}

json_t *finding_to_json(const Finding *finding, const char *host)
{
    g_autoptr(GString) remedy = g_string_new(finding->remedy);
    g_string_replace(remedy, "HOST", host, 0);
    json_t *json = json_object();
    json_put(json, "code", finding->code);
    json_put(json, "result", result_name(finding->result));
    json_put(json, "subject", finding->subject ? finding->subject : host);
    json_put(json, "message", finding->message);
    json_put(json, "expected", finding->expected);
    json_put(json, "seen", finding->seen);
    json_put(json, "remedy", remedy->str);
    return json;
}
