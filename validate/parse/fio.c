#include "validate/parse/fio.h"

json_t *fio_report(const char *text)
{
    const char *start = text ? strstr(text, "{\n") : NULL;
    return start ? json_loads(start, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}
