/* The `bmc` check: what can be judged from a BMC's facts alone, before any time goes into an install. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site.h"

typedef struct {
    const Host *host;
    const Hardware *hardware;
    bool installed; /* its own system says more of disks and links, and may be under load */
    bool booting;   /* an install has started it, and has not yet given up on it */
} BmcCheckInput;

void bmc_check_judge(const BmcCheckInput *triage, GPtrArray *findings);
