#include "vm-lab/bmc/indicator.h"

#define SWITCH "LocationIndicatorActive"
#define OLDER "IndicatorLED"

static bool has_switch(const Vendor *vendor)
{
    return !g_strv_contains(WORDS("idrac9", "xcc", "ami"), vendor->key);
}

/* An iDRAC's is Lit at rest. */
static const char *at_rest(const Vendor *vendor)
{
    return vendor->idrac ? "Lit" : "Off";
}

void indicator_describe(const Machine *machine, json_t *fields)
{
    json_put(fields, OLDER, machine->led ? "Blinking" : at_rest(machine->vendor));
    if (has_switch(machine->vendor))
        json_object_set_new(fields, SWITCH, json_boolean(machine->led));
}

bool indicator_patch(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    const json_t *active = json_at(exchange->body, SWITCH);
    const char *older = json_text(exchange->body, OLDER);
    if (!active && !older)
        return false;
    if (active && !has_switch(machine->vendor))
        return exchange_refuse(exchange, 400, "PropertyUnknown", SWITCH " is not a property here.");
    if (active ? !json_is_boolean(active)
               : !g_strv_contains(WORDS("Lit", "Blinking", at_rest(machine->vendor)), older))
        return exchange_refuse(exchange, 400, "PropertyValueNotInList", "The LED cannot take that value.");
    machine->led = active ? json_is_true(active) : !same(older, at_rest(machine->vendor));
    return exchange_reply(exchange, 204, NULL);
}
