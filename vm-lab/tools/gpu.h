/* What the files that answer for a simulated machine's GPUs and fabric share. */
#pragma once

#include "vm-lab/tools/platform.h"

/* The numbers of the cards that are GPUs and are there, as guints. */
GArray *simulated_gpus(const Machine *machine);

/* As nvidia-smi gives it. */
const char *simulated_gpu_name(const Machine *machine);

/* The bus of a card's own function. */
static inline guint card_bus(guint number)
{
    return 0x10 + 4 * number + 3;
}

char *answers_modules_and_roce(const Machine *machine, const char *file);
char *answers_gpudirect(const Machine *machine);
char *answers_gpu_load(const Machine *machine, const char *file);
