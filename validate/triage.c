#include "validate/triage.h"

void triage_judge(const Hardware *hardware, GPtrArray *findings)
{
    FOR_EACH (const PowerSupply, supply, hardware->power_supplies)
        if (same(supply->health, "critical"))
            finding_set_values(
                findings_add(findings, CODE_BMC_PSU, supply->name, "the BMC reports its health as critical"),
                "ok", supply->health);
}
