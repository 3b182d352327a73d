/* What a BMC says of its machine. Any part may be unknown, which is NULL. */
#pragma once

#include "base/json.h"
#include "inventory/disk.h"

typedef struct {
    char *id, *mac;
    char *kind; /* ethernet, infiniband, dpu or bmc-link */
} Nic;

typedef struct {
    char *name;
    char *health; /* ok, warning or critical; NULL when the BMC does not say */
} PowerSupply;

typedef struct {
    char *manufacturer, *model, *serial, *service_tag, *uuid;
    char *power;               /* on, off, or a state between */
    GPtrArray *nics;           /* Nic */
    GPtrArray *drives;         /* Disk */
    GPtrArray *power_supplies; /* PowerSupply; empty bays are left out */
} Hardware;

Hardware *hardware_new(void);
void hardware_free(Hardware *hardware);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hardware, hardware_free)
void nic_free(Nic *nic);
void power_supply_free(PowerSupply *supply);

json_t *hardware_to_json(const Hardware *hardware);
Hardware *hardware_from_json(const json_t *json);

/* By Redfish id or by MAC. */
const Nic *hardware_find_nic(const Hardware *hardware, const char *name);

/* What is printed on the chassis: the service tag, else the serial. */
const char *hardware_label(const Hardware *hardware);
bool hardware_has_serial(const Hardware *hardware, const char *serial_or_tag);

/* False for NULL, and for what firmware reports when nobody programmed a serial or UUID. */
bool identity_is_real(const char *value);

typedef enum { IDENTITY_UNKNOWN, IDENTITY_SAME, IDENTITY_OTHER } IdentityMatch;

/* Whether a running system with this SMBIOS serial and UUID is this machine. One match is enough, since
 * vendors differ in which serial the BMC reports and in the byte order of the UUID. */
IdentityMatch hardware_is(const Hardware *hardware, const char *serial, const char *uuid);
