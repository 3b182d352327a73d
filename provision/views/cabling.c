#include "provision/views/cabling.h"

#include "pool/ledger/readings.h"
#include "validate/cabling/moves.h"
#include "validate/cabling/observed.h"
#include "validate/fabric/disabled.h"
#include "validate/fabric/judge.h"

GPtrArray *cables_load_records(const Site *site, Ledger *ledger, const char *snapshots)
{
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    ledger_hold_view(ledger, true);
    FOR_EACH (const Host, host, site->hosts) {
        Record *record = ledger_peek(ledger, host->name, SECTION_BRIEF | SECTION_NICS | SECTION_PORTS);
        g_autofree char *directory = snapshots ? g_build_filename(snapshots, host->name, NULL) : NULL;
        g_autoptr(Snapshot) snapshot = directory ? snapshot_load(directory, NULL) : NULL;
        if (snapshot)
            sightings_keep(snapshot, record_edit(record, SECTION_PORTS));
        g_ptr_array_add(records, record);
    }
    ledger_hold_view(ledger, false);
    return records;
}

json_t *cables_guids(const GPtrArray *records)
{
    json_t *guids = json_object();
    FOR_EACH (const Record, record, records)
        if (json_at(record_section(record, SECTION_PORTS), "guids"))
            json_object_set(guids, record->name, json_at(record_section(record, SECTION_PORTS), "guids"));
    return guids;
}

static json_t *compare(Wiring *wiring, json_t *disabled, guint planned_off)
{
    json_int_t right = 0, unseen = 0;
    FOR_EACH (const Socket, socket, wiring->sockets) {
        right += socket->planned && socket->seen == socket->planned;
        unseen += socket->planned && !socket_is_judged(socket);
    }
    return json_pack("{sI sI sI so sO*}", "planned", (json_int_t)wiring->site->cables->len, "right",
                     right / 2 - planned_off, "unseen", unseen / 2, "moves", moves_find(wiring), "disabled",
                     json_array_size(disabled) ? disabled : NULL);
}

Wiring *cables_wiring(const Site *site, Ledger *ledger, const char *snapshots, GError **error)
{
    g_autoptr(GPtrArray) records = cables_load_records(site, ledger, snapshots);
    g_autoptr(json_t) fabric = readings_load(ledger, FABRIC_READING), guids = cables_guids(records);
    if (!ledger_check(ledger, error))
        return NULL;
    Wiring *wiring = wiring_new(site);
    g_autofree Witness *witnesses = g_new(Witness, records->len);
    FOR_EACH (const Record, record, records)
        witnesses[record_i] = (Witness){site->hosts->pdata[record_i], record_hardware(record),
                                        record_section(record, SECTION_PORTS)};
    sightings_add(wiring, witnesses, records->len);
    fabric_see(wiring, fabric, guids);
    return wiring;
}

json_t *cables_report(const Site *site, Ledger *ledger, const char *snapshots, bool learn, GError **error)
{
    g_autoptr(Wiring) wiring = cables_wiring(site, ledger, snapshots, error);
    g_autoptr(json_t) disabled = readings_load(ledger, DISABLED_READING);
    if (!wiring || !ledger_check(ledger, error))
        return NULL;
    guint planned_off = disabled_see(wiring, disabled);
    return learn ? json_pack("{so}", "cables", wiring_learn(wiring)) : compare(wiring, disabled, planned_off);
}
