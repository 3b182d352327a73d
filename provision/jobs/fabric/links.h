/* `fabric disable` and `fabric enable`.
 *
 * The ledger's list of disabled links is the intent. A link enters it before its port is switched off, and
 * leaves it only once its port has been read back as on. So after a crash it is on the list in either case,
 * and the next reading shows it as disabled or as in use again. The guards are judged, and the list is
 * changed, under the fabric's lock. */
#pragma once

#include "pool/ledger/ledger.h"

typedef struct {
    const Site *site;
    Ledger *ledger;
    const char *on; /* the host that runs infiniband-diags, in place of the site's choice; may be NULL */
    const char *port;
    const char *reason;   /* of a disabling */
    const json_t *agreed; /* what links_plan gave, to which the change is then held; may be NULL */

    bool has_begun; /* set once something may have changed */
} LinkRequest;

/* The link that would be changed, as in validate/fabric/disabled.h. It changes nothing. */
json_t *links_plan(const LinkRequest *request, bool disables, GError **error);

/* The result has the link under `disabled` or `enabled`, and any `alarms`. An enabled link has `is_up`. */
json_t *links_change(LinkRequest *request, bool disables, GError **error);

/* For `watch`, which holds the lock: disables those links of `faults` that the guards allow, on one fresh
 * reading. It adds them to the result as `disabled`, and why it left any other to its `alarms`. It is false
 * if UFM has refused the login. */
bool links_disable_faulty(LinkRequest *request, const json_t *faults, json_t *result);

/* For `repairs close`: enables the disabled links among these findings of repairs, and lists them. Their
 * hosts still need link_enabled_step. */
json_t *links_enable_mended(LinkRequest *request, const json_t *findings, GError **error);
