/* The `load` check: what a burn-in's tools said. */
#pragma once

#include "validate/checks.h"

extern const Check load_check;

/* How long a burn-in of this host may take in all. */
double load_deadline(const Host *host, bool has_gpus);

/* False where the profile turns DCGM off. */
bool load_may_use_dcgm(const Host *host);

/* The subject of a finding that only a burn-in which loads the GPUs can close. */
#define GPU_BURN_IN "GPU burn-in"

/* Whether a burn-in of this host loads its GPUs, if it has any. */
bool load_reaches_gpus(const Host *host, bool has_dcgm);

/* Whether the snapshot holds the output of one. */
bool load_is_in(const Snapshot *snapshot);

/* Adds the throughputs that hosts are compared by, as real numbers. */
void load_measure(const CheckInput *evidence, json_t *measures);

/* Whether this burn-in lacked the load under which that open finding came up. */
bool load_overlooks_gpus(const CheckInput *evidence, const json_t *asked, const Finding *open);

/* Judges nccl.txt, dcgmi.json and load-gpus.csv, and sets measures["busbw"] in GB/s. */
void load_judge_gpus(const CheckInput *evidence, GPtrArray *findings, json_t *measures);
