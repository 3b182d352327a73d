/* A finding: one thing that is wrong with one host, and what to do about it. */
#pragma once

#include "base/json.h"

/* In rising order of how bad they are. */
typedef enum { RESULT_SKIPPED, RESULT_PASS, RESULT_WARN, RESULT_UNKNOWN, RESULT_FAIL } Result;

const char *result_name(Result result);
Result result_from_name(const char *name);

typedef enum {
#define CODE(name, code, result, meaning, remedy) CODE_##name,
#include "inventory/codes/all.def"
#undef CODE
    CODE_COUNT
} Code;

typedef struct {
    const char *code;
    Result result;
    const char *meaning, *remedy;
} CodeInfo;

const CodeInfo *code_info(Code code);

/* The code is kept as text, so that a ledger may hold codes of a later release. */
typedef struct {
    char *code;
    Result result;
    char *subject; /* the part concerned; may be NULL */
    char *message, *remedy;
    char *expected, *seen; /* may be NULL */
} Finding;

/* An array that owns its findings. */
GPtrArray *findings_new(void);

/* Adds a finding with its code's result and remedy, and lends it. */
Finding *findings_add(GPtrArray *findings, Code code, const char *subject, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
Result findings_worst(const GPtrArray *findings);
const Finding *findings_find(const GPtrArray *findings, Code code);
/* Whether one of them has the same code and subject. */
bool findings_have(const GPtrArray *findings, const Finding *wanted);

Finding *finding_copy(const Finding *finding);
void finding_free(Finding *finding);
void finding_set_values(Finding *finding, const char *expected, const char *seen);
void finding_set_code(Finding *finding, Code code);
bool finding_is(const Finding *finding, Code code);
bool finding_of_check(const Finding *finding, const char *check);

/* With the host's name in place of HOST in the remedy. */
json_t *finding_to_json(const Finding *finding, const char *host);
