#include "pool/ledger/operation.h"

static const char *const kind_names[] = {[OPERATION_INSTALL] = "install", [OPERATION_RETIRE] = "retire"};
static const char *const phase_names[] = {
    [PHASE_PREPARING] = "preparing", [PHASE_WRITING] = "writing", [PHASE_WRITTEN] = "written"};

typedef enum { FLAG, TEXT, WORD_LIST, OBJECT } FieldType;

#define AT(member) offsetof(Operation, member)

static const struct {
    const char *key;
    FieldType type;
    size_t offset;
} fields[] = {
    {"id", TEXT, AT(id)},
    {"releasing", FLAG, AT(releasing)},
    {"erase_disks", WORD_LIST, AT(consent.disks)},
    {"erase_foreign", FLAG, AT(consent.foreign)},
    {"erase_data", FLAG, AT(consent.data)},
    {"replaces", TEXT, AT(consent.replaces)},
    {"found_on", FLAG, AT(undo.found_on)},
    {"started", FLAG, AT(undo.started)},
    {"armed", FLAG, AT(undo.armed)},
    {"bios_before", OBJECT, AT(undo.bios_before)},
    {"had_os", FLAG, AT(install.had_os)},
    {"old_roots", WORD_LIST, AT(install.old_roots)},
    {"boot_mac", TEXT, AT(install.boot_mac)},
    {"writes", TEXT, AT(install.writes)},
    {"booted", FLAG, AT(install.booted)},
    {"created", FLAG, AT(install.created)},
    {"maas_before", OBJECT, AT(install.maas_before)},
};

Operation *operation_new(OperationKind kind)
{
    return g_memdup2(&(Operation){.kind = kind}, sizeof(Operation));
}

void operation_free(Operation *operation)
{
    for (size_t i = 0; operation && i < G_N_ELEMENTS(fields); i++) {
        void *slot = G_STRUCT_MEMBER_P(operation, fields[i].offset);
        if (fields[i].type == TEXT)
            g_free(*(char **)slot);
        else if (fields[i].type == WORD_LIST)
            g_strfreev(*(char ***)slot);
        else if (fields[i].type == OBJECT)
            json_decref(*(json_t **)slot);
    }
    g_free(operation);
}

json_t *operation_to_json(const Operation *operation)
{
    json_t *json =
        json_pack("{ss ss sI sI}", "kind", kind_names[operation->kind], "phase",
                  phase_names[operation->phase], "consent_until", (json_int_t)operation->consent.until,
                  "maas_event", (json_int_t)operation->install.maas_event);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *key = fields[i].key;
        void *slot = G_STRUCT_MEMBER_P(operation, fields[i].offset);
        if (fields[i].type == FLAG)
            json_object_set_new(json, key, json_boolean(*(bool *)slot));
        else if (fields[i].type == TEXT)
            json_put(json, key, *(char **)slot);
        else if (fields[i].type == WORD_LIST)
            json_object_set_new(json, key, json_from_words(*(const char *const **)slot));
        else
            json_object_set(json, key, *(json_t **)slot);
    }
    return json;
}

/* The first name stands for any that is not known. */
static int index_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (same(name, names[i]))
            return (int)i;
    return 0;
}

Operation *operation_from_json(const json_t *json)
{
    if (!json_text(json, "id"))
        return NULL;
    Operation *operation =
        operation_new(index_of(json_text(json, "kind"), kind_names, G_N_ELEMENTS(kind_names)));
    operation->phase = index_of(json_text(json, "phase"), phase_names, G_N_ELEMENTS(phase_names));
    operation->consent.until = (double)json_int(json, "consent_until");
    operation->install.maas_event = json_int(json, "maas_event");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *key = fields[i].key;
        void *slot = G_STRUCT_MEMBER_P(operation, fields[i].offset);
        if (fields[i].type == FLAG)
            *(bool *)slot = json_is_true(json_at(json, key));
        else if (fields[i].type == TEXT)
            *(char **)slot = json_dup_trimmed(json, key);
        else if (fields[i].type == WORD_LIST)
            *(char ***)slot = json_to_words(json_at(json, key));
        else
            *(json_t **)slot = json_deep_copy(json_at(json, key));
    }
    return operation;
}
