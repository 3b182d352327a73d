#include "validate/blame/line.h"

#include "base/net/address.h"
#include "base/range.h"
#include "base/regex.h"

#include <signal.h>

#define MAX_LISTED_WORDS 16
#define MAX_TASKS_IN_LINE 64
#define MAX_NODES_IN_LINE 64
#define HUGE_RANGE "\\[.*(\\[|-\\d{5})" /* which would take long to expand */

/* One failure in torchrun's report, which takes several lines. */
typedef struct {
    bool is_root_cause;
    Stamp stamp;
    int rank, local_rank;
    char host[NAME_BYTES];
} Report;

static const char *after(const char *text, const char *key)
{
    const char *at = strcasestr(text, key);
    return at ? at + strlen(key) : NULL;
}

static const char *keep_name_after(LogReader *reader, const char *text, const char *key)
{
    const char *at = after(text, key);
    char name[NAME_BYTES];
    return at && scan_name(&at, name) ? reader_keep_name(reader, name) : NULL;
}

static int rank_after(const char *text, const char *key)
{
    gint64 number = number_after(text, key);
    return number < JOB_MAX_RANKS ? (int)number : NO_NUMBER;
}

/* A name, or an address in one spelling, from such as "fe80::1%ib0<4711>" or "[192.0.2.1]:80". */
static const char *keep_peer(LogReader *reader, const char *at)
{
    if (!at)
        return NULL;
    scan_text(&at, "[");
    scan_text(&at, "::ffff:");
    g_autofree char *text = g_strndup(at, MIN(strcspn(at, "%<], "), NAME_BYTES - 1));
    Address address;
    g_autofree char *spelt = address_parse(text, &address) ? address_to_text(&address) : NULL;
    return spelt ? reader_keep_name(reader, spelt) : keep_name_after(reader, text, "");
}

/* An address and its names, in either order. */
static bool read_listed_address(LogReader *reader, const char *line)
{
    g_autofree char *bare = g_strstrip(g_strndup(line, strcspn(line, "#")));
    g_auto(GStrv) words = g_strsplit_set(bare, " ,", -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *found = NULL;
    for (char **word = words; *word; word++) {
        if (!found && address_parse(*word, &(Address){0}))
            found = *word;
        else if (address_is_hostname(*word) && names->len < MAX_LISTED_WORDS)
            g_ptr_array_add(names, *word);
        else if (**word)
            return false;
    }
    const char *address = found ? keep_peer(reader, found) : NULL;
    FOR_EACH (const char, name, address ? names : NULL)
        if (!strstr(name, "localhost"))
            reader_add_naming(reader, address, name, true);
    return found || !*bare;
}

static const char *field_of(const char *words, const char *key)
{
    if (!scan_text(&words, key))
        return NULL;
    words += strspn(words, " ");
    return scan_text(&words, ": ") ? words : NULL;
}

/* Hosts write their reports at the same time, so each task has its own. */
static Report *report_of(LogReader *reader, const Prefix *prefix)
{
    const char *label = reader_keep_name(reader, prefix->speaker.label);
    void *key = label ? (void *)label : GINT_TO_POINTER(prefix->speaker.task);
    Report *report = g_hash_table_lookup(reader->reports, key);
    if (!report)
        g_hash_table_insert(reader->reports, key, report = g_new0(Report, 1));
    return report;
}

static void end_report(LogReader *reader, const Prefix *prefix, Report *report, const char *value)
{
    gint64 status = g_ascii_strtoll(value, NULL, 10);
    Clue clue = {.kind = CLUE_CRASH,
                 .stamp = report->stamp,
                 .speaker = {report->rank, report->local_rank, prefix->speaker.task,
                             (int)MIN(number_after(value, "pid:"), G_MAXINT), NO_NUMBER, report->host, NULL},
                 .is_root_cause = report->is_root_cause};
    if (status == -SIGTERM || (status == -SIGKILL && !report->is_root_cause))
        clue.kind = CLUE_TERMINATED;
    else if (status == -SIGKILL)
        clue.kind = CLUE_KILLED;
    g_autofree char *text = g_strdup_printf("host: %s, rank: %d (local_rank: %d), exitcode: %s", report->host,
                                            report->rank, report->local_rank, value);
    reader->log->is_of_torchrun = true;
    reader_add_clue(reader, clue, text);
    reader_add_placement(reader, (Placement){.speaker = clue.speaker, .is_at_exit = true});
    *report = (Report){0};
}

static bool read_report(LogReader *reader, const Prefix *prefix)
{
    const char *words = prefix->words, *value;
    if (g_str_has_prefix(words, "Root Cause (first observed")) {
        report_of(reader, prefix)->is_root_cause = true;
    } else if ((value = field_of(words, "time"))) {
        Stamp stamp;
        if (!scan_stamp(&value, &stamp))
            return false;
        report_of(reader, prefix)->stamp = stamp;
        reader->log->year = stamp.year;
    } else if ((value = field_of(words, "host"))) {
        Report *report = report_of(reader, prefix);
        report->rank = report->local_rank = NO_NUMBER;
        scan_name(&value, report->host);
    } else if ((value = field_of(words, "rank")) && strstr(value, "local_rank:")) {
        report_of(reader, prefix)->rank = rank_after(value, "");
        report_of(reader, prefix)->local_rank = rank_after(value, "local_rank:");
    } else if ((value = field_of(words, "exitcode")) && *report_of(reader, prefix)->host) {
        end_report(reader, prefix, report_of(reader, prefix), value);
    } else {
        return field_of(words, "traceback") && g_str_has_prefix(field_of(words, "traceback"), "Signal ");
    }
    return true;
}

static void read_nccl_start(LogReader *reader, const Prefix *prefix)
{
    const char *words = prefix->words, *name = prefix->speaker.name, *sizes = strstr(words, " nranks ");
    if (prefix->speaker.rank != NO_NUMBER || prefix->speaker.task != NO_NUMBER)
        reader_add_placement(reader, (Placement){.speaker = prefix->speaker});
    if (sizes && strstr(words, " - Init ")) {
        Placement placement = {
            .speaker = prefix->speaker, .world = rank_after(sizes, "nranks"), .is_of_group = true};
        placement.speaker.rank = rank_after(words, " rank ");
        placement.speaker.local_rank = rank_after(words, " cudaDev ");
        if (placement.speaker.rank != NO_NUMBER && placement.speaker.rank < placement.world)
            reader_add_placement(reader, placement);
    }
    const char *own = strstr(words, "; OOB ");
    if (!own && (strstr(words, "NET/Socket : Using ") || strstr(words, "INFO Bootstrap")))
        own = strstr(words, "Using ");
    const char *address = own ? keep_peer(reader, after(own, ":")) : NULL;
    if (address)
        reader_add_naming(reader, address, name, false);
}

/* Many programs open with "rank 3 of 8 on gpu002". */
static void read_greeting(LogReader *reader, const Prefix *prefix, const char *lower)
{
    const char *at = strstr(lower, "rank ");
    char name[NAME_BYTES];
    Placement placement = {.speaker = prefix->speaker};
    if (!at || (at > lower && at[-1] == '_') || strstr(lower, "local rank ") || !scan_text(&at, "rank ") ||
        !scan_number(&at, &placement.speaker.rank) || !(scan_text(&at, " of ") || scan_text(&at, "/")) ||
        !scan_number(&at, &placement.world) || !scan_text(&at, " on "))
        return;
    if (!scan_text(&at, "host "))
        scan_text(&at, "node ");
    at = prefix->words + (at - lower);
    if (!scan_name(&at, name) || *at == ':' || placement.speaker.rank >= placement.world ||
        placement.world > JOB_MAX_RANKS ||
        g_strv_contains(WORDS("cuda", "cpu", "gpu", "GPU", "device"), name))
        return;
    placement.speaker.name = name;
    placement.speaker.pid = (int)MIN(number_after(at, " pid "), G_MAXINT);
    reader_add_placement(reader, placement);
}

static void read_job(LogReader *reader, const char *words)
{
    JobLog *log = reader->log;
    if (scan_text(&words, "NodeList=")) {
        g_autofree char *list = g_strndup(words, strcspn(words, " "));
        if (!log->node_list && *list != '(')
            log->node_list = reader_keep_name(reader, list);
    } else if (!log->job && scan_text(&words, "JobId=")) {
        log->job = keep_name_after(reader, words, "");
    }
}

static void read_job_id(LogReader *reader, const char *words)
{
    for (const char *const *key = WORDS("*** JOB ", "*** STEP ", "StepId="); *key; key++) {
        const char *at = reader->log->job ? NULL : strstr(words, *key);
        g_autofree char *id =
            at ? g_strndup(at + strlen(*key), strspn(at + strlen(*key), "0123456789")) : NULL;
        if (id && *id && strlen(id) < NAME_BYTES)
            reader->log->job = reader_keep_name(reader, id);
    }
}

/* A group's ID is the rank's own, but for the default group's. Its GUID is the same for all members. */
static void read_collective(LogReader *reader, const char *words, Clue *clue)
{
    const char *group = strstr(words, "[PG ");
    bool is_default = !group || strstr(group, "default_pg") || g_str_has_prefix(group, "[PG 0 ") ||
                      g_str_has_prefix(group, "[PG ID 0 ");
    reader->log->has_subgroups |= !is_default;
    if (is_default)
        clue->speaker.group_rank = group ? rank_after(group, " Rank ") : rank_after(words, "[Rank ");
    if (clue->speaker.rank != NO_NUMBER && clue->speaker.group_rank != NO_NUMBER)
        reader->log->has_subgroups |= clue->speaker.rank != clue->speaker.group_rank;
    clue->names_group = group;
    clue->group = is_default ? reader_keep_name(reader, "0") : keep_name_after(reader, group, "PG GUID ");
    clue->number = number_after(words, "SeqNum=");
    clue->elements = number_after(words, "NumelIn=");
    clue->operation = keep_name_after(reader, words, "OpType=");
    clue->entered = number_after(words, "last enqueued NCCL work:");
    clue->completed = MAX(number_after(words, "last completed NCCL work:"), 0);
}

/* "srun: error: gpu004: tasks 6-7: Terminated", or Open MPI's "rank 6 with PID 77 on node gpu004 exited". */
static void read_exit(LogReader *reader, const char *words, Clue *clue)
{
    const char *host = keep_name_after(reader, words, "srun: error: "), *at = strstr(words, ": task");
    int first, last;
    if (!host || !at) {
        if ((host = keep_name_after(reader, words, " on node "))) {
            clue->speaker.name = host;
            clue->speaker.rank = rank_after(words, "process rank ");
        }
        return;
    }
    clue->speaker.name = host;
    at += strcspn(at, "0123456789");
    if (!scan_number(&at, &first) || first >= JOB_MAX_RANKS)
        return;
    if (!scan_text(&at, "-") || !scan_number(&at, &last))
        last = first;
    clue->speaker.task = first == last && *at == ':' ? first : NO_NUMBER;
    for (int task = first; task <= last && task < first + MAX_TASKS_IN_LINE; task++) {
        Speaker speaker = {NO_NUMBER, NO_NUMBER, task, NO_NUMBER, NO_NUMBER, host, NULL};
        reader_add_placement(reader, (Placement){.speaker = speaker, .is_at_exit = true});
    }
}

static void add_failed_nodes(LogReader *reader, const char *line, Clue clue)
{
    const char *at = after(line, "node failure on ");
    if (!at) {
        at = after(line, "on failed node ");
        clue.job = keep_name_after(reader, line, strcasestr(line, "JobId=") ? "JobId=" : "job_id ");
    }
    g_autofree char *list = at ? g_strndup(at, strcspn(at, " ")) : NULL;
    if (!list || strlen(list) > NAME_BYTES || regex_finds(HUGE_RANGE, list, G_REGEX_RAW))
        return;
    g_autoptr(GPtrArray) names = range_expand_list(list, NULL);
    clue.speaker = (Speaker){NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NULL, NULL};
    FOR_EACH (const char, name, array_length(names) <= MAX_NODES_IN_LINE ? names : NULL)
        if ((clue.speaker.name = keep_name_after(reader, name, "")))
            reader_add_clue(reader, clue, line);
}

static void read_clue(LogReader *reader, const char *line, const Prefix *prefix, ClueKind kind)
{
    const char *words = prefix->words, *at = strstr(words, " CANCELLED AT ");
    Clue clue = {.kind = kind,
                 .stamp = prefix->stamp,
                 .speaker = prefix->speaker,
                 .is_uncaught = prefix->has_rank_tag};
    if (at && scan_text(&at, " CANCELLED AT "))
        scan_stamp(&at, &clue.stamp);
    if (clue.stamp.year)
        reader->log->year = clue.stamp.year;
    read_job_id(reader, words);
    if (kind == CLUE_NODE_FAILURE) {
        add_failed_nodes(reader, line, clue);
        return;
    }
    if (strstr(words, "Rank "))
        read_collective(reader, words, &clue);
    if (strstr(words, "srun: error: ") || strstr(words, " exited on signal "))
        read_exit(reader, words, &clue);
    if (kind == CLUE_RETRIES)
        clue.peer = keep_peer(reader, after(words, "from peer "));
    reader_add_clue(reader, clue, line);
}

void line_read(LogReader *reader, const char *line)
{
    if (!reader->has_other_lines && read_listed_address(reader, line))
        return;
    reader->has_other_lines = true;
    JobLog *log = reader->log;
    Prefix prefix;
    prefix_read(line, &prefix);
    if (prefix.speaker.rank != NO_NUMBER)
        g_hash_table_add(log->ranks, GINT_TO_POINTER(prefix.speaker.rank + 1));
    log->tasks = MAX(log->tasks, prefix.speaker.task + 1);
    if (read_report(reader, &prefix))
        return;
    size_t length = 0;
    for (const char *at = prefix.words; *at; at++)
        reader->lower[length++] = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    reader->lower[length] = '\0';
    log->is_of_torchrun |=
        prefix.speaker.local_rank != NO_NUMBER || strstr(line, "torch/distributed/elastic") ||
        strstr(line, "torch.distributed.elastic") || strstr(line, "torch/distributed/run.py");
    if (prefix.speaker.pid != NO_NUMBER)
        read_nccl_start(reader, &prefix);
    else
        read_greeting(reader, &prefix, reader->lower);
    read_job(reader, prefix.words);
    ClueKind kind = wordings_classify(reader->wordings, prefix.words, reader->lower, length);
    if (kind != CLUE_NONE)
        read_clue(reader, line, &prefix, kind);
    else
        log->steps += wordings_show_progress(reader->lower);
}
