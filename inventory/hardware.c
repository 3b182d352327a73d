#include "inventory/hardware.h"

#include "base/text.h"

static const struct {
    const char *key;
    size_t offset;
} text_fields[] = {
    {"manufacturer", offsetof(Hardware, manufacturer)},
    {"model", offsetof(Hardware, model)},
    {"serial", offsetof(Hardware, serial)},
    {"service_tag", offsetof(Hardware, service_tag)},
    {"uuid", offsetof(Hardware, uuid)},
    {"power", offsetof(Hardware, power)},
};

Hardware *hardware_new(void)
{
    return g_new0(Hardware, 1);
}

void nic_free(Nic *nic)
{
    g_free(nic->id);
    g_free(nic->mac);
    g_free(nic->kind);
    g_free(nic);
}

void power_supply_free(PowerSupply *supply)
{
    g_free(supply->name);
    g_free(supply->health);
    g_free(supply);
}

void hardware_free(Hardware *hardware)
{
    if (!hardware)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(text_fields); i++)
        g_free(G_STRUCT_MEMBER(char *, hardware, text_fields[i].offset));
    g_clear_pointer(&hardware->nics, g_ptr_array_unref);
    g_clear_pointer(&hardware->drives, g_ptr_array_unref);
    g_clear_pointer(&hardware->power_supplies, g_ptr_array_unref);
    g_free(hardware);
}

json_t *hardware_to_json(const Hardware *hardware)
{
    json_t *json = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(text_fields); i++)
        json_put(json, text_fields[i].key, G_STRUCT_MEMBER(char *, hardware, text_fields[i].offset));
    if (hardware->nics)
        json_object_set_new(json, "nics", json_array());
    FOR_EACH (const Nic, nic, hardware->nics)
        json_array_append_new(json_at(json, "nics"),
                              json_pack("{ss* ss* ss*}", "id", nic->id, "mac", nic->mac, "kind", nic->kind));
    if (hardware->drives)
        json_object_set_new(json, "drives", json_array());
    FOR_EACH (const Disk, drive, hardware->drives)
        json_array_append_new(json_at(json, "drives"),
                              json_pack("{ss* ss* so*}", "serial", drive->serial, "model", drive->model,
                                        "bytes", drive->bytes ? json_integer(drive->bytes) : NULL));
    if (hardware->power_supplies)
        json_object_set_new(json, "power_supplies", json_array());
    FOR_EACH (const PowerSupply, supply, hardware->power_supplies)
        json_array_append_new(json_at(json, "power_supplies"),
                              json_pack("{ss* ss*}", "name", supply->name, "health", supply->health));
    return json;
}

Hardware *hardware_from_json(const json_t *json)
{
    Hardware *hardware = hardware_new();
    size_t i;
    json_t *item;
    for (i = 0; i < G_N_ELEMENTS(text_fields); i++)
        G_STRUCT_MEMBER(char *, hardware, text_fields[i].offset) =
            g_strdup(json_text(json, text_fields[i].key));
    if (json_at(json, "nics"))
        hardware->nics = g_ptr_array_new_with_free_func((GDestroyNotify)nic_free);
    json_array_foreach (json_at(json, "nics"), i, item) {
        Nic nic = {json_dup_trimmed(item, "id"), json_dup_trimmed(item, "mac"),
                   json_dup_trimmed(item, "kind")};
        g_ptr_array_add(hardware->nics, g_memdup2(&nic, sizeof nic));
    }
    if (json_at(json, "drives"))
        hardware->drives = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    json_array_foreach (json_at(json, "drives"), i, item) {
        Disk drive = {.serial = json_dup_trimmed(item, "serial"),
                      .model = json_dup_trimmed(item, "model"),
                      .bytes = json_int(item, "bytes")};
        g_ptr_array_add(hardware->drives, g_memdup2(&drive, sizeof drive));
    }
    if (json_at(json, "power_supplies"))
        hardware->power_supplies = g_ptr_array_new_with_free_func((GDestroyNotify)power_supply_free);
    json_array_foreach (json_at(json, "power_supplies"), i, item) {
        PowerSupply supply = {json_dup_trimmed(item, "name"), json_dup_trimmed(item, "health")};
        g_ptr_array_add(hardware->power_supplies, g_memdup2(&supply, sizeof supply));
    }
    return hardware;
}

const Nic *hardware_find_nic(const Hardware *hardware, const char *name)
{
    g_autofree char *mac = text_parse_mac(name);
    FOR_EACH (const Nic, nic, hardware->nics)
        if (same_nocase(nic->id, name) || same(nic->mac, mac))
            return nic;
    return NULL;
}

const char *hardware_label(const Hardware *hardware)
{
    return hardware->service_tag ? hardware->service_tag : hardware->serial;
}

bool hardware_has_serial(const Hardware *hardware, const char *serial_or_tag)
{
    return same_nocase(hardware->serial, serial_or_tag) || same_nocase(hardware->service_tag, serial_or_tag);
}

bool identity_is_real(const char *value)
{
    const char *const *fillers =
        WORDS("To be filled by O.E.M.", "Default string", "Not Specified", "Not Available",
              "System Serial Number", "Unknown", "None", "N/A", "NA", "0123456789", "123456789", "1234567890",
              "03000200-0400-0500-0006-000700080009");
    if (!value || !value[strspn(value, "0-. ")] || !value[strspn(value, "fF-")])
        return false;
    for (; *fillers; fillers++)
        if (same_nocase(value, *fillers))
            return false;
    return true;
}

/* SMBIOS stores the first three fields little-endian, and some BMCs print them as stored. */
static bool same_uuid(const char *a, const char *b)
{
    static const int moves[][2] = {{0, 6}, {2, 4}, {4, 2}, {6, 0}, {9, 11}, {11, 9}, {14, 16}, {16, 14}};
    if (same_nocase(a, b) || strlen(a) != 36)
        return same_nocase(a, b);
    g_autofree char *swapped = g_strdup(a);
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++)
        memcpy(swapped + moves[i][0], a + moves[i][1], 2);
    return same_nocase(swapped, b);
}

IdentityMatch hardware_is(const Hardware *hardware, const char *serial, const char *uuid)
{
    bool serials = identity_is_real(serial) && identity_is_real(hardware_label(hardware));
    bool uuids = identity_is_real(uuid) && identity_is_real(hardware->uuid);
    if ((serials && hardware_has_serial(hardware, serial)) || (uuids && same_uuid(uuid, hardware->uuid)))
        return IDENTITY_SAME;
    return serials || uuids ? IDENTITY_OTHER : IDENTITY_UNKNOWN;
}
