/* The keys that a profile or a host entry may set. Each layer goes over what the host has so far:
 * bmc, bios, expect and severity merge by key, and the rest replace. */
#pragma once

#include "inventory/site.h"

/* True for a mapping. A key that is neither a profile's nor one of the others is a problem. */
bool profile_is_layer(Problems *problems, const Node *node, const char *const *other_keys);

typedef struct ProfileReader ProfileReader;

ProfileReader *profile_reader_new(Site *site, Problems *problems);
void profile_reader_free(ProfileReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileReader, profile_reader_free)

/* Sets all but the BMC's address and MAC, which may be ranges. A layer is parsed once, however many hosts use
 * it. */
void profile_apply(ProfileReader *reader, const Node *layer, Host *host);

/* Whether a BIOS setting holds a password, as SetupPassword and UserPassword_0118 do. */
bool profile_is_bios_password(const char *name, const char *value);

/* The value, or a placeholder where it is a password or would give one away. */
const char *profile_shown_bios_value(const char *name, const char *value);

/* The node that holds the layer's BMC address, in the short form or the long. */
const Node *profile_bmc_address(const Node *layer);
