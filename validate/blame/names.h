/* One name for each host, whether a file gives it short or in full, by an address or as a container. The
 * names that come back are lent, and those of one host are the same pointer. */
#pragma once

#include "validate/blame/blame.h"

typedef struct Names Names;

/* `list` is the job's hosts, and may be NULL. */
Names *names_new(const JobFiles *files, const Hostfile *list);
void names_free(Names *names);

/* NULL for NULL, and for a name or address that is unknown or that several hosts use. */
const char *names_find(const Names *names, const char *name);

/* The same, but an unknown name becomes a host. */
const char *names_intern(Names *names, const char *name);

/* Whether the site, the list or a list of addresses has the name. */
bool names_is_declared(const Names *names, const char *name);

/* Says that a process which called its host `name` ran on `host`. */
void names_add_container(Names *names, const char *name, const char *host);

/* Learns the addresses that processes gave as their own. To be called once the containers are known. */
void names_learn_addresses(Names *names, const JobFiles *files);

/* The one host that the path's last parts name, as in "dmesg/gpu032.txt"; or NULL. */
const char *names_find_in_path(const Names *names, const char *path);
