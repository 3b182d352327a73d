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

/* Judges nccl.txt, dcgmi.json and load-gpus.csv, and sets measures["busbw"] in GB/s. */
void load_judge_gpus(const Evidence *evidence, GPtrArray *findings, json_t *measures);
