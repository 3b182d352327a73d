/* The keys of a host entry that a sheet can give: their headers, and how their cells are read. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *group, *key;            /* "bmc" and "mac"; the group may be NULL */
    const char *aliases;                /* as csv_find takes them, the best first */
    json_t *(*parse)(const char *cell); /* NULL for a bad cell */
    const char *expected;
    enum { SHEET_PLAIN, SHEET_UNIQUE, SHEET_SECRET } kind;
} SheetField;

enum { SHEET_NAME, SHEET_SERIAL, SHEET_FIELDS = 12 };

extern const SheetField sheet_fields[SHEET_FIELDS];

/* "bmc.mac". */
char *sheet_field_name(const SheetField *field);
