/* The BMC account that we log in with. */
#pragma once

#include "redfish/client/bmc.h"

/* The account that the last reply said must change its password, or NULL. */
char *account_demanded(const Bmc *bmc);

/* Its URI, from the account service. */
char *account_find(Bmc *bmc, GError **error);

/* The lengths that a password may have. Each is 0 where the BMC does not say. */
void account_read_limits(Bmc *bmc, int *least, int *most);

bool account_set_password(Bmc *bmc, const char *uri, const char *password, GError **error);
