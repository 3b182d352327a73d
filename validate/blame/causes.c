/* The lines that tell of a cause: a part that failed, or an error of the program. The first one counts. */
#include "validate/blame/case.h"
#include "validate/blame/prefix.h"

#define MANY_HOSTS_AT_ONCE 3
#define SEPARATE_RUNS_SECONDS 300

#define WAIT_KINDS (KIND(CLUE_TIMEOUT) | KIND(CLUE_RETRIES) | KIND(CLUE_STANDING))
#define STOP_KINDS (KIND(CLUE_LIMIT) | KIND(CLUE_CANCELLED))
#define FAULT_KINDS                                                                                          \
    (KIND(CLUE_ECC) | KIND(CLUE_NODE_FAILURE) | KIND(CLUE_PORT) | KIND(CLUE_NVLINK) | KIND(CLUE_GPU_ERROR))

#define MEND_THE_PROGRAM "Mend the program or its settings. It would fail on other hosts too, so drain none."

static const struct {
    ClueKind kind;
    const char *summary, *next;
} program_errors[] = {
    {CLUE_GPU_MEMORY, "The program ran out of GPU memory.", MEND_THE_PROGRAM},
    {CLUE_HOST_MEMORY, "The job passed its memory limit.", "Ask for more memory, or have the job use less."},
    {CLUE_BAD_ACCESS, "A kernel of the program made an illegal access or failed an assertion.",
     "Run it with CUDA_LAUNCH_BLOCKING=1 to find the kernel. If it recurs on one GPU, give blame the logs of "
     "all those runs together."},
    {CLUE_EXCEPTION, "The program raised an exception.", MEND_THE_PROGRAM},
    {CLUE_LIMIT, "Slurm ended the job, at its time limit or for another job.",
     "Run it again, with more time if it needs that."},
};

/* Whether the clue's own rank, or host, had already said that it waits for another. */
static bool follows_own_complaint(GHashTable *complaints, const void *key, const Clue *clue)
{
    const Clue *complaint = g_hash_table_lookup(complaints, key);
    return complaint && complaint->log == clue->log && complaint->line < clue->line &&
           !complaint->is_survived;
}

/* Victims' lines often reach a log before the traceback of the rank that left, so only its own clear it. */
void causes_find(Case *job)
{
    g_autoptr(Onset) faults = onset_of(job, FAULT_KINDS), victims = onset_of(job, VICTIM_KINDS),
                     timeouts = onset_of(job, WAIT_KINDS),
                     stops = onset_of(job, STOP_KINDS | KIND(CLUE_KILLED));
    g_autoptr(GHashTable) complaints = case_by_rank(job, VICTIM_KINDS);
    for (size_t i = 0; i < G_N_ELEMENTS(program_errors); i++)
        FOR_EACH (Clue, clue, job->clues[program_errors[i].kind]) {
            bool is_secondary = onset_precedes(faults, clue) || onset_is_earlier(timeouts, clue) ||
                                follows_own_complaint(complaints, GINT_TO_POINTER(clue->rank), clue);
            if (clue->kind == CLUE_EXCEPTION)
                is_secondary |=
                    onset_precedes(stops, clue) || (clue->rank == NO_NUMBER && onset_precedes(victims, clue));
            if (clue->kind == CLUE_HOST_MEMORY) /* Slurm tells of it only when the step ends. */
                is_secondary = onset_precedes(faults, clue);
            if (clue->kind == CLUE_LIMIT)
                is_secondary |= clue->is_survived || onset_precedes(timeouts, clue) ||
                                (!clue->stamp.moment && onset_first(timeouts));
            if (!is_secondary)
                g_ptr_array_add(job->causes, clue);
        }
}

/* A GPU that fails often shows an illegal access first, so that clears nothing. */
static Onset *onset_of_program(const Case *job)
{
    Onset *onset = onset_of(job, KIND(CLUE_CANCELLED));
    FOR_EACH (const Clue, clue, job->causes)
        if (!clue->is_survived && clue->kind != CLUE_BAD_ACCESS)
            onset_add(onset, clue);
    return onset;
}

static const char *describe_fault(const Clue *clue)
{
    if (clue->kind == CLUE_ECC)
        return "a GPU had an uncorrectable memory error";
    if (clue->kind == CLUE_PORT)
        return "its network port or adapter failed";
    return clue->kind == CLUE_XID ? "its kernel logged a fault of a GPU" : "Slurm lost it";
}

static bool is_fabrics(const Case *job, const GPtrArray *ports)
{
    guint hosts = clues_count_hosts(ports);
    return hosts >= MANY_HOSTS_AT_ONCE || !case_is_few(job, hosts);
}

/* A port may go down and come back unnoticed. It counts unless the job ended well, or for its own reasons. */
static bool port_may_be_cause(const Case *job, const Clue *port, const Onset *program)
{
    if (job->clues[CLUE_RETRIES]->len)
        return true;
    if (onset_first(program))
        return onset_first(program)->kind == CLUE_CANCELLED && onset_first(program)->log == port->log;
    return job->clues[CLUE_FINISHED]->len == 0;
}

static void accuse_by_xid(Case *job, const Onset *program)
{
    g_autoptr(GHashTable) errors = case_by_host(job, GPU_KINDS);
    FOR_EACH (const Clue, xid, job->clues[CLUE_XID]) {
        const Clue *error = g_hash_table_lookup(errors, xid->host);
        if (error && !onset_precedes(program, error)) {
            case_accuse_speaker(job, error, STRONG, "a GPU failed, as its kernel's log confirms");
            case_accuse_speaker(job, xid, STRONG, NULL);
        }
    }
}

/* Memory does not fail on most hosts at once, but a program may pass one rank's error on to all. */
bool blame_echoes(Case *job)
{
    const GPtrArray *errors = job->clues[CLUE_ECC];
    guint hosts = clues_count_hosts(errors), all = g_hash_table_size(job->map->hosts);
    if (hosts < MANY_HOSTS_AT_ONCE || all == 0 || 2 * hosts <= all)
        return false;
    return case_conclude(job, "inconclusive", evidence_of_clue(errors->pdata[0]),
                         "Most hosts tell of an ECC error, so they are most likely repeating another's.",
                         "Find the GPU that had it with `rackwake validate {hosts}`.");
}

bool blame_hardware(Case *job)
{
    g_autoptr(Onset) program = onset_of_program(job), timeouts = onset_of(job, KIND(CLUE_TIMEOUT));
    g_autoptr(GHashTable) waiting = case_by_host(job, KIND(CLUE_TIMEOUT));
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    for (ClueKind kind = CLUE_ECC; kind <= CLUE_PORT; kind++)
        FOR_EACH (Clue, clue, job->clues[kind]) {
            /* srun may say "CANCELLED" before it says why. */
            bool is_late = onset_precedes(program, clue) && (kind != CLUE_NODE_FAILURE || job->causes->len);
            if (is_late || onset_is_earlier(timeouts, clue) ||
                follows_own_complaint(waiting, clue->host, clue))
                continue;
            if (kind == CLUE_PORT && port_may_be_cause(job, clue, program))
                g_ptr_array_add(ports, clue);
            else if (kind != CLUE_PORT &&
                     (clue->host || clue->rank != NO_NUMBER || clues_count_hosts(job->clues[kind]) == 0))
                case_accuse_speaker(job, clue, STRONG, describe_fault(clue));
        }
    accuse_by_xid(job, program);
    if (!is_fabrics(job, ports)) {
        FOR_EACH (const Clue, clue, ports)
            case_accuse_speaker(job, clue, STRONG, describe_fault(clue));
        return case_convict(job);
    }
    case_add_leads(job, ports, "its port went down, as did other hosts'");
    return case_convict(job) ||
           case_conclude(job, "inconclusive", NULL,
                         "Ports of several hosts failed together, which points to a switch or the fabric.",
                         "Look for the switch that they share with `rackwake fabric`.");
}

/* Two lines are of two runs when they come from two processes, or at times far apart. */
static bool is_other_run(const Case *job, const Clue *one, const Clue *other)
{
    const Placement *first = rank_map_nearest(job->map->by_rank, one->rank, one),
                    *second = rank_map_nearest(job->map->by_rank, other->rank, other);
    if (first && second && first->log == one->log && second->log == other->log && first->speaker.pid > 0 &&
        second->speaker.pid > 0 && first->is_at_exit == second->is_at_exit)
        return first->speaker.pid != second->speaker.pid;
    return one->stamp.moment && other->stamp.moment &&
           ABS(stamp_gap(one->stamp, other->stamp)) > SEPARATE_RUNS_SECONDS;
}

static bool is_same_gpu(const Case *job, const Clue *one, const Clue *other)
{
    const Placement *first = rank_map_nearest(job->map->by_rank, one->rank, one),
                    *second = rank_map_nearest(job->map->by_rank, other->rank, other);
    if (one->host != other->host)
        return false;
    if (first && second && first->speaker.local_rank != NO_NUMBER && second->speaker.local_rank != NO_NUMBER)
        return first->speaker.local_rank == second->speaker.local_rank;
    return one->rank == other->rank;
}

bool blame_recurring(Case *job)
{
    const Clue *first = NULL, *again = NULL;
    FOR_EACH (const Clue, clue, job->clues[CLUE_BAD_ACCESS]) {
        if (clue->rank == NO_NUMBER)
            continue;
        first = first ? first : clue;
        if (!is_same_gpu(job, first, clue))
            return false;
        again = is_other_run(job, first, clue) ? clue : again;
    }
    if (!again || job->map->world < 2)
        return false;
    case_accuse_speaker(job, first, WEAK,
                        "an illegal access has recurred on one of its GPUs, and on no other");
    case_accuse_speaker(job, again, WEAK, NULL);
    return case_convict(job);
}

bool blame_program(Case *job)
{
    g_autoptr(Onset) onset = onset_new();
    FOR_EACH (const Clue, clue, job->causes)
        onset_add(onset, clue);
    const Clue *first = onset_first(onset);
    for (size_t i = 0; first && i < G_N_ELEMENTS(program_errors); i++)
        if (first->kind == program_errors[i].kind)
            return case_conclude(job, "software", evidence_of_clue(first), program_errors[i].summary,
                                 program_errors[i].next);
    return false;
}

/* A launcher's line may name only a host, and then the dumps say more than it does. */
static bool waits_by_dump(const Case *job, const Clue *clue)
{
    if (clue->rank == NO_NUMBER || (guint)clue->rank >= job->dumps->len)
        return job->dump_count;
    const Dump *dump = job->dumps->pdata[clue->rank];
    return dump && dump_waits(dump);
}

/* Those that came before anyone gave up waiting, from ranks that were not waiting themselves. */
static GPtrArray *find_unprovoked(const Case *job, ClueKind kind, guint provocations)
{
    g_autoptr(Onset) earlier = onset_of(job, provocations), victims = onset_of(job, VICTIM_KINDS);
    g_autoptr(GHashTable) ranks = case_by_rank(job, VICTIM_KINDS), hosts = case_by_host(job, VICTIM_KINDS);
    GPtrArray *found = g_ptr_array_new();
    FOR_EACH (Clue, clue, job->clues[kind]) {
        bool is_exit = kind == CLUE_KILLED || kind == CLUE_CRASH, is_victim;
        if (clue->rank != NO_NUMBER)
            is_victim = is_exit ? g_hash_table_contains(ranks, GINT_TO_POINTER(clue->rank))
                                : follows_own_complaint(ranks, GINT_TO_POINTER(clue->rank), clue);
        else
            is_victim = clue->host ? is_exit && g_hash_table_contains(hosts, clue->host)
                                   : onset_precedes(victims, clue);
        is_victim |= kind == CLUE_CRASH && waits_by_dump(job, clue);
        if (!is_victim && !onset_precedes(earlier, clue))
            g_ptr_array_add(found, clue);
    }
    return found;
}

static bool blame_nvlink(Case *job)
{
    g_autoptr(GPtrArray) errors = find_unprovoked(job, CLUE_NVLINK, KIND(CLUE_TIMEOUT) | STOP_KINDS);
    if (!case_is_few(job, clues_count_hosts(errors)))
        return case_conclude(
            job, "inconclusive", evidence_of_clue(errors->pdata[0]),
            "Many hosts had an NVLink error at once, which a program or a driver can cause.",
            "Look for Xids with `rackwake validate {hosts}`. If there are none, look at what "
            "changed in the job's software.");
    FOR_EACH (const Clue, clue, errors)
        if (clue->host || clue->rank != NO_NUMBER || clues_count_hosts(errors) == 0)
            case_accuse_speaker(job, clue, WEAK, "it had an NVLink error, which a program can also cause");
    return case_convict(job);
}

/* Launchers kill what is left of a job that has failed. */
static bool blame_kill(Case *job)
{
    guint provocations = WAIT_KINDS | STOP_KINDS | GPU_KINDS | KIND(CLUE_TERMINATION);
    g_autoptr(GPtrArray) all = find_unprovoked(job, CLUE_KILLED, provocations), kills = g_ptr_array_new(),
                         crashes = find_unprovoked(job, CLUE_CRASH, provocations);
    g_autoptr(Onset) crash = onset_new();
    FOR_EACH (const Clue, clue, crashes)
        onset_add(crash, clue);
    FOR_EACH (Clue, clue, all)
        if (!onset_precedes(crash, clue))
            g_ptr_array_add(kills, clue);
    if (!case_is_few(job, clues_count_hosts(kills)))
        return case_conclude(
            job, "inconclusive", evidence_of_clue(kills->pdata[0]),
            "Ranks on many hosts were killed, most likely for lack of memory or by a person.",
            "Look for \"Out of memory\" in the hosts' kernel logs.");
    FOR_EACH (const Clue, clue, kills)
        case_accuse_speaker(job, clue, WEAK,
                            "a rank was killed before any other failed, which lack of memory can also cause");
    return case_convict(job);
}

bool blame_weak_signs(Case *job)
{
    return blame_nvlink(job) || blame_kill(job);
}

/* A rank that has left also causes retries and silence, so nobody is accused by those after this. */
bool blame_unexplained(Case *job)
{
    guint provocations = WAIT_KINDS | KIND(CLUE_RDMA_SETUP) | STOP_KINDS;
    g_autoptr(GPtrArray) errors = find_unprovoked(job, CLUE_GPU_ERROR, provocations),
                         exits = find_unprovoked(job, CLUE_CRASH, provocations);
    FOR_EACH (const Clue, xid, job->clues[CLUE_XID])
        FOR_EACH (const Clue, exit, exits->len < 1000 ? exits : NULL)
            if (xid->host && exit->host == xid->host)
                case_accuse_speaker(job, exit, STRONG,
                                    "a rank crashed, and its kernel logged a fault of a GPU");
    if (case_convict(job))
        return true;
    case_add_leads(job, errors, "it had an error of CUDA before any other rank failed");
    if (errors->len)
        return case_conclude(
            job, "inconclusive", NULL, "CUDA failed in a way that a GPU or the program can cause.",
            "Only a hardware Xid in the kernel's log tells them apart. Run `rackwake validate {leads}`, "
            "or give blame that log as HOST.dmesg.");
    case_add_leads(job, exits, "it ended before any other rank failed");
    return exits->len &&
           case_conclude(job, "inconclusive", NULL, "A rank ended, and the logs do not say why.",
                         "Look for that rank's own output, and run `rackwake validate {leads}`.");
}

/* With nothing else to go by, a fault that came late or that no rank noticed is the best there is. */
bool blame_late_hardware(Case *job)
{
    bool is_only_kernels = job->map->world == 0 && !job->has_failed;
    FOR_EACH (const Clue, xid, job->has_failed || is_only_kernels ? job->clues[CLUE_XID] : NULL)
        case_accuse_speaker(job, xid, STRONG, describe_fault(xid));
    g_autoptr(Onset) program = onset_of_program(job);
    for (ClueKind kind = CLUE_ECC; kind <= CLUE_NODE_FAILURE; kind++)
        FOR_EACH (const Clue, clue, job->clues[kind])
            if (!onset_precedes(program, clue))
                case_accuse_speaker(job, clue, STRONG, describe_fault(clue));
    return case_convict(job);
}
