/* A waiver or a lowered severity keeps a slow host in the pool and makes it no faster, so findings count here
 * whatever their result. */
#include "provision/views/drawbacks.h"

#include "base/range.h"
#include "inventory/cabling.h"
#include "pool/ledger/subjects.h"
#include "provision/views/odd_ones.h"
#include "validate/fabric/naming.h"

static const Code slow_codes[] = {CODE_PEERS_SLOW, CODE_LOAD_SLOW, CODE_LOAD_THROTTLED};

struct Drawbacks {
    Ledger *ledger;
    OddOnes *odd_ones;
    GHashTable *ailing_leaves; /* the reason, by Branch */
};

/* The names of the failing links and the missing switches, in lower case, each with its fault. */
static GHashTable *index_faults(const GPtrArray *faults)
{
    GHashTable *by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const SubjectFinding, fault, faults) {
        if (fault->finding->result != RESULT_FAIL)
            continue;
        if (fault->about.kind == SUBJECT_LINK)
            g_hash_table_insert(by_name, g_ascii_strdown(fault->about.name, -1), fault->finding);
        /* A switch that is hot, or has lost a fan, still carries its traffic. */
        bool is_gone = fault->about.kind == SUBJECT_SWITCH && !finding_is_intermittent(fault->finding);
        g_autoptr(GPtrArray) switches = is_gone ? range_expand_list(fault->about.name, NULL) : NULL;
        FOR_EACH (const char, name, switches)
            g_hash_table_insert(by_name, g_ascii_strdown(name, -1), fault->finding);
    }
    return by_name;
}

static const Finding *fault_at(GHashTable *by_name, const Socket *socket)
{
    g_autofree char *end = cable_end_text(&socket->end), *link = g_ascii_strdown(end, -1),
                    *device = g_ascii_strdown(socket->end.device, -1);
    const Finding *fault = g_hash_table_lookup(by_name, link);
    return fault ? fault : g_hash_table_lookup(by_name, device);
}

static char *describe_failing_uplink(GHashTable *by_name, const Branch *leaf)
{
    FOR_EACH (const GPtrArray, sockets, leaf->switches)
        FOR_EACH (const Socket, near, sockets) {
            const Socket *far = near->planned ? near->planned : near->seen;
            if (!far || !naming_is_switch(far))
                continue;
            /* Many crossed cables may be one fault, which names only the first. */
            if (near->seen && near->seen != far)
                return g_strdup_printf("an uplink of %s is miswired", near->end.device);
            const Finding *fault = fault_at(by_name, near);
            if (!fault)
                fault = fault_at(by_name, far);
            if (fault)
                return g_strdup_printf("an uplink of %s is failing (%s %s)", near->end.device, fault->code,
                                       fault->subject);
        }
    return NULL;
}

Drawbacks *drawbacks_read(Ledger *ledger, const GPtrArray *branches)
{
    Drawbacks drawbacks = {ledger, odd_ones_new(), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    odd_ones_add_stored(drawbacks.odd_ones, ledger);
    g_autoptr(GPtrArray) faults = subject_findings_load(ledger, "fabric");
    g_autoptr(GHashTable) by_name = index_faults(faults);
    FOR_EACH (Branch, branch, branches)
        if (branch->level == 1)
            g_hash_table_insert(drawbacks.ailing_leaves, branch, describe_failing_uplink(by_name, branch));
    return g_memdup2(&drawbacks, sizeof drawbacks);
}

void drawbacks_free(Drawbacks *drawbacks)
{
    if (!drawbacks)
        return;
    odd_ones_free(drawbacks->odd_ones);
    g_hash_table_unref(drawbacks->ailing_leaves);
    g_free(drawbacks);
}

Drawback drawbacks_judge(Drawbacks *drawbacks, const Reliability *service, const Branch *leaf, char **reason)
{
    g_autoptr(Record) record = ledger_peek(drawbacks->ledger, service->host->name, SECTION_COLUMNS);
    if (record_is_stopped(record)) {
        *reason =
            g_strdup_printf("failed, and not yet taken out of the pool (%s)", record_stopper(record)->code);
        return DRAWBACK_FAILED;
    }
    if (reliability_is_offender(service)) {
        *reason = g_strdup("repeat offender");
        return DRAWBACK_OFFENDER;
    }
    odd_ones_judge(drawbacks->odd_ones, service->host, record->findings);
    for (size_t i = 0; i < G_N_ELEMENTS(slow_codes); i++)
        if (findings_find(record->findings, slow_codes[i])) {
            *reason = g_strdup_printf("slow under load (%s)", code_info(slow_codes[i])->code);
            return DRAWBACK_SLOW;
        }
    *reason = g_strdup(g_hash_table_lookup(drawbacks->ailing_leaves, leaf));
    return *reason ? DRAWBACK_UPLINK : DRAWBACK_NONE;
}
