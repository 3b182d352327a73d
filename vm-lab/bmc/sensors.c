/* Power supplies, fans and temperatures: as Power and Thermal, or on a tray as PowerSubsystem and Sensors. */
#include "vm-lab/bmc/resources.h"

#define SUPPLIES 2
#define FANS 4

static const struct {
    const char *name, *context;
    int usual, hot, critical;
} temperatures[] = {{"Inlet Temp", "Intake", 22, 22, 47}, {"CPU1 Temp", "CPU", 48, 101, 95}};

static json_t *number(const View *view, int value)
{
    return machine_fault(view->machine, "text-numbers") ? json_sprintf("%d", value) : json_integer(value);
}

static json_t *input_voltage(const View *view, int supply)
{
    return number(view, supply == 1 && machine_fault(view->machine, "unplugged-psu") ? 0 : 230);
}

static json_t *supply_fields(const View *view, int supply)
{
    const char *fault = supply == 1 ? "failed-psu" : "failed-first-psu";
    return json_pack("{so so}", "Name", json_sprintf("PSU%d", supply + 1), "Status",
                     status_of(machine_fault(view->machine, fault)));
}

static json_t *fan_fields(const View *view, int fan, bool on)
{
    bool failed = fan == FANS - 1 && machine_fault(view->machine, "failed-fan");
    int percent = failed ? 0 : machine_fault(view->machine, "full-speed-fans") ? 100 : 35;
    return json_pack("{so so? ss ss so}", "Name", json_sprintf("Fan %d", fan + 1), "Reading",
                     on ? number(view, percent) : NULL, "ReadingUnits",
                     view->vendor->is_tray ? "%" : "Percent", "PhysicalContext", "Fan", "Status",
                     status_of(failed));
}

/* Health stays OK: only the reading, against its threshold, shows the heat. */
static json_t *temperature_fields(const View *view, size_t i, bool on, const char *reading)
{
    int celsius = machine_fault(view->machine, "overheating") ? temperatures[i].hot : temperatures[i].usual;
    return json_pack("{ss so? ss so}", "Name", temperatures[i].name, reading,
                     on ? number(view, celsius) : NULL, "PhysicalContext", temperatures[i].context, "Status",
                     status_of(false));
}

/* Appends to one of the arrays of Power or Thermal. */
static json_t *append_member(json_t *whole, const View *view, const char *array, json_t *fields)
{
    size_t index = json_array_size(json_at(whole, array));
    json_object_set_new(fields, "@odata.id", json_sprintf("%s#/%s/%zu", view->path, array, index));
    json_object_set_new(fields, "MemberId", json_sprintf("%zu", index));
    json_array_append_new(json_at(whole, array), fields);
    return fields;
}

json_t *sensors_power(const View *view)
{
    if (view->vendor->is_tray)
        return NULL;
    json_t *power = json_pack("{s[]}", "PowerSupplies");
    for (int i = 0; i < SUPPLIES; i++)
        json_object_set_new(append_member(power, view, "PowerSupplies", supply_fields(view, i)),
                            "LineInputVoltage", input_voltage(view, i));
    return power;
}

json_t *sensors_thermal(const View *view)
{
    if (view->vendor->is_tray)
        return NULL;
    bool on = machine_is_on(view->machine);
    json_t *thermal = json_pack("{s[] s[]}", "Fans", "Temperatures");
    for (int i = 0; i < FANS; i++)
        append_member(thermal, view, "Fans", fan_fields(view, i, on));
    for (size_t i = 0; i < G_N_ELEMENTS(temperatures); i++)
        json_object_set_new(
            append_member(thermal, view, "Temperatures", temperature_fields(view, i, on, "ReadingCelsius")),
            "UpperThresholdCritical", number(view, temperatures[i].critical));
    return thermal;
}

json_t *sensors_power_subsystem(const View *view)
{
    return view->vendor->is_tray
               ? with_links(json_pack("{so}", "Status", status_of(false)), view->path, WORDS("PowerSupplies"))
               : NULL;
}

json_t *sensors_supplies(const View *view)
{
    json_t *supplies = view->vendor->is_tray ? json_array() : NULL;
    for (int i = 0; supplies && i < SUPPLIES; i++) {
        g_autofree char *path = g_strdup_printf("%s/PSU%d", view->path, i + 1);
        json_t *fields = supply_fields(view, i);
        json_put(fields, "Id", path_id(path));
        json_array_append_new(supplies, with_links(fields, path, WORDS("Metrics")));
    }
    return supplies;
}

json_t *sensors_supply_metrics(const View *view)
{
    if (!view->vendor->is_tray || !g_strv_contains(WORDS("PSU1", "PSU2"), view->id))
        return NULL;
    return json_pack("{s{so}}", "InputVoltage", "Reading", input_voltage(view, same(view->id, "PSU2")));
}

static void append_sensor(json_t *sensors, json_t *fields, json_t *more)
{
    json_object_update_new(fields, more);
    json_array_append_new(sensors, fields);
}

json_t *sensors_list(const View *view)
{
    if (!view->vendor->is_tray)
        return NULL;
    bool on = machine_is_on(view->machine);
    json_t *sensors = json_array();
    for (int i = 0; i < FANS; i++)
        append_sensor(sensors, fan_fields(view, i, on),
                      json_pack("{so ss}", "Id", json_sprintf("Chassis_0_FAN_%d_PWM", i + 1), "ReadingType",
                                "Percent"));
    for (size_t i = 0; i < G_N_ELEMENTS(temperatures); i++)
        append_sensor(sensors, temperature_fields(view, i, on, "Reading"),
                      json_pack("{so ss ss s{s{so}}}", "Id", json_sprintf("Chassis_0_Temp_%zu", i),
                                "ReadingType", "Temperature", "ReadingUnits", "Cel", "Thresholds",
                                "UpperCritical", "Reading", number(view, temperatures[i].critical)));
    return sensors;
}
