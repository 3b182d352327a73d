/* The authorized_keys file of a simulated system. Options before a key are passed over. */
#pragma once

#include "vm-lab/lab.h"

/* The file that cloud-init makes for the first user of this user-data. */
char *keys_of_user_data(const char *user_data);

/* Whether a line of the file has the key with this base64. */
bool keys_admit(const char *file, const char *key);

/* The sections of authorized-keys.sh and install-keys.sh, given the script's lines; NULL for any other. */
char *keys_answer(System *system, const char *section, const char *const *script, int *status);
