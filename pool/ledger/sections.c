/* A record's bulky sections. Each stays the text that the ledger gave until it is first used, which is mostly
 * on a worker, and is written back only after it has been edited. */
#include "pool/ledger/record.h"

struct Sections {
    char *unparsed[SECTION_COUNT];
    json_t *parsed[SECTION_COUNT]; /* all but the hardware */
    Hardware *hardware;            /* Its identity is always there, since that is stored in columns. */
    RecordSection edited;
};

static int index_of(RecordSection section)
{
    return g_bit_nth_lsf(section, -1);
}

Sections *sections_new(void)
{
    return g_memdup2(&(Sections){.hardware = hardware_new()}, sizeof(Sections));
}

void sections_free(Sections *sections)
{
    for (int i = 0; i < SECTION_COUNT; i++) {
        g_free(sections->unparsed[i]);
        json_decref(sections->parsed[i]);
    }
    hardware_free(sections->hardware);
    g_free(sections);
}

void sections_take_text(Sections *sections, RecordSection section, char *text)
{
    g_free(sections->unparsed[index_of(section)]);
    sections->unparsed[index_of(section)] = text;
}

/* NULL when there is nothing left to parse. */
static json_t *parse(Sections *sections, RecordSection section)
{
    g_autofree char *text = g_steal_pointer(&sections->unparsed[index_of(section)]);
    return text ? json_loads(text, 0, NULL) : NULL;
}

json_t *record_section(const Record *record, RecordSection section)
{
    json_t **parsed = &record->bulky->parsed[index_of(section)];
    if (!*parsed)
        *parsed = parse(record->bulky, section);
    if (!*parsed)
        *parsed = json_object();
    return *parsed;
}

json_t *record_edit(Record *record, RecordSection section)
{
    record->bulky->edited |= section;
    return record_section(record, section);
}

static void copy_identity(Hardware *to, const Hardware *from)
{
    to->manufacturer = from->manufacturer;
    to->model = from->model;
    to->serial = from->serial;
    to->service_tag = from->service_tag;
    to->uuid = from->uuid;
    to->power = from->power;
    to->firmware = from->firmware;
}

/* The stored lists move into the Hardware that callers may already point to. */
const Hardware *record_hardware(const Record *record)
{
    Hardware *hardware = record->bulky->hardware;
    g_autoptr(json_t) json = parse(record->bulky, SECTION_HARDWARE);
    if (!json)
        return hardware;
    g_autoptr(Hardware) stored = hardware_from_json(json);
    Hardware whole = *stored, leftovers = *hardware;
    copy_identity(&whole, hardware);
    copy_identity(&leftovers, stored);
    *hardware = whole;
    *stored = leftovers;
    return hardware;
}

Hardware *record_edit_hardware(Record *record)
{
    record->bulky->edited |= SECTION_HARDWARE;
    record_hardware(record);
    return record->bulky->hardware;
}

void record_replace_hardware(Record *record, Hardware *hardware)
{
    sections_take_text(record->bulky, SECTION_HARDWARE, NULL);
    hardware_free(record->bulky->hardware);
    record->bulky->hardware = hardware;
    record->bulky->edited |= SECTION_HARDWARE;
}

Hardware *record_identity(const Record *record)
{
    return record->bulky->hardware;
}

json_t *record_brief_hardware(const Record *record)
{
    Hardware brief = {0};
    copy_identity(&brief, record->bulky->hardware);
    return hardware_to_json(&brief);
}

json_t *sections_take_edited(Sections *sections, RecordSection section)
{
    if (!(sections->edited & section))
        return NULL;
    sections->edited &= ~section;
    if (section != SECTION_HARDWARE)
        return json_incref(sections->parsed[index_of(section)]);
    Hardware lists = *sections->hardware;
    copy_identity(&lists, &(Hardware){0});
    return hardware_to_json(&lists);
}
