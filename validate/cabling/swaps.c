#include "validate/cabling/swaps.h"

typedef struct {
    const char *host;
    Finding *finding;
} Miswired;

static void call_swapped(const Miswired *one, const Miswired *other)
{
    Finding *finding = one->finding;
    set_text(&finding->code, code_info(CODE_CABLING_SWAPPED)->code); /* the result may have been waived */
    g_free(finding->message);
    finding->message = g_strdup_printf("is swapped with %s:%s: it is cabled to %s, expected %s", other->host,
                                       other->finding->subject, finding->seen, finding->expected);
    g_free(finding->remedy);
    bool first = strcmp(finding->expected, finding->seen) < 0;
    finding->remedy =
        g_strdup_printf("Swap the cables in %s and %s.", first ? finding->expected : finding->seen,
                        first ? finding->seen : finding->expected);
}

void swaps_name(const HostFindings *hosts, guint count)
{
    g_autoptr(GHashTable) by_expected = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < count; i++)
        FOR_EACH (Finding, finding, hosts[i].findings) {
            if (!finding_is(finding, CODE_CABLING_WRONG_PORT) || !finding->expected || !finding->seen)
                continue;
            Miswired one = {hosts[i].host, finding};
            const Miswired *other = g_hash_table_lookup(by_expected, finding->seen);
            if (other && same(other->finding->seen, finding->expected)) {
                call_swapped(&one, other);
                call_swapped(other, &one);
            } else {
                g_hash_table_replace(by_expected, finding->expected, g_memdup2(&one, sizeof one));
            }
        }
}
