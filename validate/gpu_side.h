/* What the GPU and fabric checks offer besides their verdicts. */
#pragma once

#include "validate/checks.h"

/* Each adds to `expect` what describes this known-good host. nvlink_learn adds to the group of gpu_learn. */
void gpu_learn(const Snapshot *snapshot, json_t *expect);
void nvlink_learn(const Snapshot *snapshot, json_t *expect);
void infiniband_learn(const Snapshot *snapshot, json_t *expect);

/* Each adds short texts that identical hosts share. */
void gpu_traits(const Snapshot *snapshot, json_t *traits);
void infiniband_traits(const Snapshot *snapshot, json_t *traits);

/* The counts of validate/tally.h: GPUs of any make, the active NVLinks of the GPU that has most, and the
 * active InfiniBand ports with their Gb/s. Each is -1 when the snapshot does not tell. */
gint64 gpu_count(const Snapshot *snapshot);
gint64 nvlink_count(const Snapshot *snapshot);
gint64 infiniband_count(const Snapshot *snapshot);
gint64 infiniband_total_rate(const Snapshot *snapshot);

/* Whether the host has, or should have, GPUs that NVIDIA's driver drives there; false if its profile says
 * that it has none. */
bool gpu_is_in_use(const CheckInput *evidence);

/* Whether this burn-in lacked the load under which that open finding came up. */
bool load_overlooks_gpus(const CheckInput *evidence, const json_t *asked, const Finding *open);

/* Judges nccl.txt, dcgmi.json and load-gpus.csv, and sets measures["busbw"] in GB/s. */
void load_judge_gpus(const CheckInput *evidence, GPtrArray *findings, json_t *measures);
