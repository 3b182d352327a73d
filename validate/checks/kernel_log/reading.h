/* One reading of a kernel log, and the readers of the signs that take more than a code. */
#pragma once

#include "validate/checks.h"
#include "validate/checks/kernel_log/signs.h"

typedef struct {
    const CheckInput *evidence;
    json_t *events;    /* by code and subject, in order */
    char *gpu;         /* the last that NVIDIA's driver named */
    json_t *fabrics;   /* the NVMe controllers that are reached over a network, as keys */
    const Sign *bert;  /* the line that opened the firmware's replay, while that lasts */
    GPtrArray *banks;  /* machine checks that may yet prove to be from the boot before */
    const Sign *prior; /* the sign before the present one */
} Reading;

/* Repeats of one code and subject are counted, and the first message is kept. */
void reading_note(Reading *reading, Code code, const char *subject, const char *message, gint64 repeats);
void reading_forget(Reading *reading, Code code, const char *subject);
void reading_report(const Reading *reading, GPtrArray *findings);

/* kernel_log.c. Makes one reading of a log. */
void kernel_log_judge_lines(const CheckInput *evidence, const char *text, GPtrArray *findings);

typedef void SignReader(Reading *reading, const Sign *sign);

/* xids.c */
SignReader read_xid, read_gpu_named, read_off_the_bus;
/* bandwidth.c */
SignReader read_bandwidth;
/* replays.c. replays_end notes the machine checks that nothing has shown to be old. */
SignReader read_bert_begins, read_bert_ends, read_record, read_bank, read_bank_untimed, read_init_begins;
void replays_end(Reading *reading);
