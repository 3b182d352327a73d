#include "redfish/inventory/facts.h"

#include "base/clock.h"
#include "base/text.h"
#include "redfish/inventory/readers.h"

/* Fans are still fast, and links may be down, for this long after a start. */
#define STARTING_SECONDS 900
/* Less than this is lost in the time that a request takes. */
#define LEAST_CLOCK_OFFSET 5

static const struct {
    const char *part, *key;
    Reader read;
    bool may_be_empty;
    bool taken_at_post; /* so it may be partial until POST ends */
    bool
        rereads; /* the lists of the row before; the others' are freed, as they are most of a walk's memory */
} lists[] = {
    {"nics", "nics", read_nics, false, true, false},
    {"nics", "adapters", read_adapters, true, false, true},
    {"neighbours", "neighbours", read_neighbours, true, false, true},
    {"drives", "drives", read_drives, false, true, false},
    {"drives", "lost_drives", read_lost_drives, true, false, true},
    {"cpus", "cpus", read_cpus, false, true, false},
    {"gpus", "gpus", read_gpus, false, true, true},
    {"memory", "dimms", read_dimms, false, true, false},
    {"pcie", "pcie", read_pcie, false, true, false},
    {"power-supplies", "power_supplies", read_supplies, false, false, false},
    {"cooling", "fans", read_fans, false, false, false},
    {"cooling", "temperatures", read_temperatures, false, false, true},
    {"firmware", "firmware", read_firmware, false, false, false},
    {"log", "alerts", read_alerts, true, false, false},
};

const char *health_of(const json_t *resource)
{
    for (const char *const *health = WORDS("ok", "warning", "critical"); *health; health++)
        if (same_nocase(json_text(resource, "Status/Health"), *health))
            return *health;
    return NULL;
}

bool is_absent(const json_t *resource)
{
    return same(json_text(resource, "Status/State"), "Absent");
}

const char *first_text(const json_t *resource, const char *const *paths)
{
    for (; *paths; paths++) {
        const char *text = json_text(resource, *paths);
        if (text && text[strspn(text, " ")] && !same(text, "N/A"))
            return text;
    }
    return NULL;
}

double manager_time(Tree *tree, const json_t *system)
{
    return text_parse_time(json_text(system_manager(tree, system), "DateTime"));
}

static void read_text(char **slot, const json_t *resource, const char *key)
{
    g_free(*slot);
    *slot = json_dup_trimmed(resource, key);
}

void facts_read_identity(const json_t *system, Hardware *hardware)
{
    read_text(&hardware->manufacturer, system, "Manufacturer");
    read_text(&hardware->model, system, "Model");
    read_text(&hardware->serial, system, "SerialNumber");
    read_text(&hardware->uuid, system, "UUID");
    /* Dell keeps the service tag in SKU. For others that is a part number. */
    read_text(&hardware->service_tag, text_fits_glob(hardware->manufacturer, "Dell*") ? system : NULL, "SKU");
    set_text(&hardware->power, system_power(system));
}

static bool is_chosen(FactParts parts, const char *name)
{
    const char *const *names = WORDS(FACT_PART_NAMES);
    while (!same(*names++, name))
        parts >>= 1;
    return parts & 1;
}

/* First, so that the Manager is read now and not taken from earlier in the walk. */
static void read_clock(Tree *tree, const json_t *system, Hardware *hardware)
{
    double asked = clock_wall(), theirs = manager_time(tree, system), answered = clock_wall();
    double offset = theirs - CLAMP(theirs, asked, answered);
    if (theirs > 0)
        hardware->clock_offset = ABS(offset) < LEAST_CLOCK_OFFSET ? 0 : (gint64)offset;
    g_clear_error(&(GError *){tree_take_gap(tree)});
}

bool facts_read_parts(Bmc *bmc, const json_t *system, FactParts parts, bool lenient, Hardware *hardware,
                      GError **error)
{
    g_autoptr(Tree) tree = tree_new(bmc);
    if (lenient)
        tree_be_lenient(tree);
    if (is_chosen(parts, "log"))
        read_clock(tree, system, hardware);
    double running = clock_wall() + (double)hardware->clock_offset - system_started_at(system);
    hardware->starting = system_in_post(system) || ABS(running) < STARTING_SECONDS;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!is_chosen(parts, lists[i].part))
            continue;
        if (!lists[i].rereads)
            tree_forget_lists(tree);
        g_autoptr(GPtrArray) found = parts_new();
        lists[i].read(tree, system, found);
        if (!tree_check(tree, false, error))
            return false;
        g_autoptr(GError) gap = tree_take_gap(tree);
        const char *why = gap                                                ? gap->message
                          : lists[i].taken_at_post && system_in_post(system) ? NOT_YET_LISTED
                          : found->len || lists[i].may_be_empty              ? NULL
                                                                             : NONE_LISTED;
        hardware_update(hardware, lists[i].key, g_steal_pointer(&found), why);
    }
    return true;
}
