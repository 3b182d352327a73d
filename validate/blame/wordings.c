#include "validate/blame/wordings.h"

#include "validate/checks/kernel_log/xids.h"

#define HASH_BITS 12
#define HASHED_BYTES 4

/* The first row counts whose `words` and `also` are both in the line. */
static const struct {
    ClueKind kind;
    const char *words, *also;
} rows[] = {
    /* clang-format off */
    {CLUE_XID, "xid (", NULL},
    {CLUE_XID, "has fallen off the bus", NULL},
    {CLUE_KERNEL_OOM, "out of memory: killed process", NULL},

    {CLUE_ECC, "uncorrectable ecc error encountered", NULL},
    {CLUE_ECC, "uncorrectable ecc error", "cuda"},
    {CLUE_ECC, "cudaerroreccuncorrectable", NULL},
    {CLUE_ECC, "cuda_error_ecc_uncorrectable", NULL},
    {CLUE_NVLINK, "uncorrectable nvlink error", NULL},
    {CLUE_NVLINK, "invalid access of peer gpu memory", NULL},
    {CLUE_BAD_ACCESS, "illegal memory access", NULL},
    {CLUE_BAD_ACCESS, "device-side assert triggered", NULL},
    {CLUE_BAD_ACCESS, "misaligned address", "cuda"},
    {CLUE_BAD_ACCESS, "illegal instruction was", NULL},
    {CLUE_NONE, "to enable device-side assertions", NULL},
    {CLUE_NONE, "errors might be asynchronously reported", NULL},
    {CLUE_GPU_MEMORY, "out of memory", "cuda"},
    {CLUE_GPU_MEMORY, "outofmemoryerror", NULL},
    {CLUE_GPU_MEMORY, "cublas_status_alloc_failed", NULL},
    {CLUE_EXCEPTION, "cuda error: invalid", NULL},
    {CLUE_EXCEPTION, "cuda error: no kernel image", NULL},
    {CLUE_GPU_ERROR, "cuda error: ", NULL},
    {CLUE_GPU_ERROR, "cuda failure", NULL},
    {CLUE_GPU_ERROR, "cuda unknown error", NULL},
    {CLUE_GPU_ERROR, "unspecified launch failure", NULL},
    {CLUE_GPU_ERROR, "unhandled cuda error", NULL},
    {CLUE_GPU_ERROR, "cudnn_status_execution_failed", NULL},
    {CLUE_GPU_ERROR, "cuda driver initialization failed", NULL},
    {CLUE_GPU_ERROR, "no cuda gpus are available", NULL},
    {CLUE_GPU_ERROR, "unexpected error from cudagetdevicecount", NULL},

    {CLUE_PORT, "port error", "async"},
    {CLUE_PORT, "catastrophic error", "async"},
    {CLUE_RDMA_SETUP, "async fatal event on", NULL}, /* one queue, as after a bad address */
    {CLUE_PORT, "async fatal event", NULL},
    {CLUE_NONE, "async event", NULL}, /* such as "port active" */
    {CLUE_RETRIES, "got completion", "error 12,"},
    {CLUE_RETRIES, "got completion", "error 12 "},
    {CLUE_RETRIES, "got completion", "status=12 "},
    {CLUE_RETRIES, "got completion", "status=12,"},
    {CLUE_RETRIES, "ibv_wc_retry_exc_err", NULL},
    {CLUE_RDMA_SETUP, "got completion", "error 4,"},
    {CLUE_RDMA_SETUP, "got completion", "status=4 "},
    {CLUE_RDMA_SETUP, "ibv_wc_loc_prot_err", NULL},
    {CLUE_LOST_PEER, "got completion", "net/ib"}, /* such as 5, which follows an earlier error */
    {CLUE_RDMA_SETUP, "ibv_modify_qp failed", NULL},
    {CLUE_RDMA_SETUP, "ibv_reg_mr", "failed"},
    {CLUE_NO_ADAPTER, "no device found", "net/ib"},
    {CLUE_SOCKETS, "using network socket", NULL},
    {CLUE_RDMA, "nccl info using network ", NULL},
    {CLUE_RDMA, "net/ib : using [", NULL},

    {CLUE_NODE_FAILURE, "node failure on ", NULL},
    {CLUE_NODE_FAILURE, "on failed node ", "job"},
    {CLUE_TROUBLE, "due to node failure", NULL}, /* It names the job's first host. */
    {CLUE_HOST_MEMORY, "oom_kill event", NULL},
    {CLUE_HOST_MEMORY, "oom-kill event", NULL},
    {CLUE_HOST_MEMORY, ": out of memory", "srun"},
    {CLUE_HOST_MEMORY, "exceeded job memory limit", NULL},
    {CLUE_HOST_MEMORY, "jobstate=out_of_memory", NULL},
    {CLUE_LIMIT, "due to time limit", NULL},
    {CLUE_LIMIT, "due to preemption", NULL},
    {CLUE_LIMIT, "jobstate=timeout", NULL},
    {CLUE_LIMIT, "jobstate=preempted", NULL},
    {CLUE_CANCELLED, " cancelled at ", "***"},
    {CLUE_CANCELLED, "jobstate=cancelled", NULL},
    {CLUE_FINISHED, "jobstate=completed", NULL},
    {CLUE_TROUBLE, "jobstate=", NULL},
    {CLUE_KILLED, ": killed", "srun: error"},
    {CLUE_KILLED, "exited on signal 9", NULL},
    {CLUE_TERMINATED, ": terminated", "srun: error"},
    {CLUE_TERMINATION, "srun: terminating", NULL},
    {CLUE_TERMINATION, "srun: job step aborted", NULL},
    {CLUE_TERMINATION, "srun: forc", NULL},
    {CLUE_CRASH, "srun: error", ": task"},
    {CLUE_CRASH, "exited on signal ", NULL},
    {CLUE_CRASH, "segmentation fault", NULL},
    {CLUE_TERMINATED, "closing signal sig", NULL},
    {CLUE_TERMINATED, "signalexception", NULL},
    {CLUE_TERMINATED, "killed by signal: terminated", NULL},
    {CLUE_TERMINATED, "keyboardinterrupt", NULL},
    {CLUE_TROUBLE, "childfailederror", NULL},

    {CLUE_STANDING, "dump signal", NULL},
    {CLUE_TIMEOUT, "collective operation timeout", NULL},
    {CLUE_STANDING, "detected by watchdog at work", NULL}, /* an error or a timeout */
    {CLUE_TIMEOUT, "timeout at nccl work", NULL},
    {CLUE_STANDING, "last enqueued nccl work", NULL},
    {CLUE_TIMEOUT, "timed out waiting", NULL},
    {CLUE_TIMEOUT, "monitoredbarrier", NULL},
    {CLUE_LOST_PEER, "closed by remote peer", NULL},
    {CLUE_LOST_PEER, "closed by peer", NULL},
    {CLUE_LOST_PEER, "reset by peer", NULL},
    {CLUE_LOST_PEER, "read error [", NULL},
    {CLUE_LOST_PEER, "gloo/transport", NULL},
    {CLUE_LOST_PEER, "ncclremoteerror", NULL},
    {CLUE_LOST_PEER, "remote process exited", NULL},
    {CLUE_LOST_PEER, "communicator was aborted", NULL},
    {CLUE_EXCEPTION, "ncclinvalid", NULL},
    {CLUE_EXCEPTION, "nccl error", "invalid usage"},
    {CLUE_EXCEPTION, "duplicate gpu detected", NULL},
    {CLUE_EXCEPTION, "mismatch between collectives", NULL},
    {CLUE_LOST_PEER, "nccl error", NULL},
    {CLUE_LOST_PEER, "ncclsystemerror", NULL},
    {CLUE_LOST_PEER, "ncclinternalerror", NULL},
    {CLUE_LOST_PEER, "distbackenderror", NULL},
    {CLUE_LOST_PEER, "distnetworkerror", NULL},
    {CLUE_LOST_PEER, "diststoreerror", NULL},
    {CLUE_LOST_PEER, "rendezvous", "error: "},
    {CLUE_LOST_PEER, "broken pipe", NULL},
    {CLUE_LOST_PEER, "connection refused", "error"},
    {CLUE_LOST_PEER, "no route to host", NULL},
    {CLUE_LOST_PEER, "socket timeout", NULL},
    {CLUE_CRASH, "input/output error", NULL},
    {CLUE_CRASH, "stale file handle", NULL},

    /* These count only for a line that is no exception. */
    {CLUE_TROUBLE, "nccl warn", NULL},
    {CLUE_TROUBLE, "traceback (most recent", NULL},
    {CLUE_TROUBLE, "terminate called", NULL},
    {CLUE_TROUBLE, "error: ", NULL},
    {CLUE_TROUBLE, "fatal", NULL},
    {CLUE_TROUBLE, "core dumped", NULL},
    {CLUE_TROUBLE, "killed", NULL},
    {CLUE_TROUBLE, "failed", NULL},
    {CLUE_FINISHED, "`trainer.fit` stopped", NULL},
    {CLUE_FINISHED, "training complete", NULL},
    {CLUE_FINISHED, "training finished", NULL},
    {CLUE_CHORE, "tokeniz", NULL},
    {CLUE_CHORE, "preprocess", NULL},
    {CLUE_CHORE, "download", NULL},
    {CLUE_CHORE, "saving ", NULL},
    {CLUE_CHORE, "evaluat", NULL},
    {CLUE_CHORE, "examples/s", NULL},
    /* clang-format on */
};

#define ROWS G_N_ELEMENTS(rows)
#define FIRST_VAGUE_WORDS "nccl warn"

/* A line is searched for all rows in one pass, by a hash of their first bytes. Rows are counted from 1. */
struct Wordings {
    guint8 first[1 << HASH_BITS], next[ROWS + 1];
    guint first_vague;
};
G_STATIC_ASSERT(ROWS < 255);

static guint hash_at(const char *text)
{
    guint32 bytes;
    memcpy(&bytes, text, HASHED_BYTES);
    return bytes * 2654435761U >> (32 - HASH_BITS);
}

Wordings *wordings_new(void)
{
    Wordings *wordings = g_new0(Wordings, 1);
    for (guint row = ROWS; row > 0; row--) {
        guint8 *first = &wordings->first[hash_at(rows[row - 1].words)];
        wordings->next[row] = *first;
        *first = row;
        if (same(rows[row - 1].words, FIRST_VAGUE_WORDS))
            wordings->first_vague = row;
    }
    return wordings;
}

void wordings_free(Wordings *wordings)
{
    g_free(wordings);
}

static guint find_row(const Wordings *wordings, const char *lower, size_t length)
{
    guint best = ROWS + 1;
    bool is_ruled_out[ROWS + 1] = {false};
    for (size_t at = 0; at + HASHED_BYTES <= length; at++)
        for (guint row = wordings->first[hash_at(lower + at)]; row && row < best; row = wordings->next[row]) {
            const char *words = rows[row - 1].words, *also = rows[row - 1].also;
            if (is_ruled_out[row] || strncmp(lower + at, words, strlen(words)) != 0)
                continue;
            if (!also || strstr(lower, also))
                best = row;
            is_ruled_out[row] = true;
        }
    return best;
}

/* The last line of a traceback, such as "ValueError: too many values". */
static bool is_exception(const char *words)
{
    size_t length = 0;
    while (g_ascii_isalnum(words[length]) || words[length] == '.' || words[length] == '_')
        length++;
    if (words[length] && words[length] != ':')
        return false;
    for (const char *const *end = WORDS("Error", "Exception", "StopIteration"); *end; end++)
        if (length >= MAX(strlen(*end), strlen("OSError")) &&
            memcmp(words + length - strlen(*end), *end, strlen(*end)) == 0)
            return true;
    return false;
}

ClueKind wordings_classify(const Wordings *wordings, const char *words, const char *lower, size_t length)
{
    guint row = find_row(wordings, lower, length);
    if (row >= wordings->first_vague && is_exception(words))
        return strstr(lower, "timeout") || strstr(lower, "timed out") ? CLUE_LOST_PEER : CLUE_EXCEPTION;
    ClueKind kind = row <= ROWS ? rows[row - 1].kind : CLUE_NONE;
    if (kind == CLUE_XID && !xid_line_needs_repair(words))
        return CLUE_NONE;
    bool is_only_told = strstr(lower, "nccl info") || strstr(lower, "warning");
    return row >= wordings->first_vague && kind == CLUE_TROUBLE && is_only_told ? CLUE_NONE : kind;
}

bool wordings_show_progress(const char *lower)
{
    for (const char *const *word = WORDS("step", "loss", "iteration", "iter", "epoch"); *word; word++) {
        const char *at = strstr(lower, *word);
        if (!at)
            continue;
        at += strlen(*word);
        if (g_ascii_isdigit(at[strspn(at, " :='\"[")]))
            return true;
    }
    return false;
}
