#include "vm-lab/platform.h"

const Fault host_faults[] = {{0}};

char *answers_host(G_GNUC_UNUSED const Machine *machine, G_GNUC_UNUSED const char *file,
                   G_GNUC_UNUSED int *status)
{
    return NULL;
}
