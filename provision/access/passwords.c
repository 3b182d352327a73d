#include "provision/access/passwords.h"

/* Some BMCs take a long password without complaint, and keep only as much of it as IPMI 2.0 or 1.5 allows. */
static const struct {
    int length;
    const char *state;
} cuts[] = {{20, "cut-20"}, {16, "cut-16"}};

typedef struct {
    const char *factory;
    bool tries_factory_first;
    const char *current; /* NULL until it is first needed */
    bool is_sure;
    int proven_after;   /* the record's password_changes when it last worked */
    GPtrArray *refused; /* may be NULL */
    char *cut[G_N_ELEMENTS(cuts)];
} Passwords;

static void clear_passwords(void *state)
{
    Passwords *passwords = state;
    g_clear_pointer(&passwords->refused, g_ptr_array_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++)
        g_free(passwords->cut[i]);
}

static Passwords *passwords_of(const Task *task)
{
    static const StateKind kind = {.size = sizeof(Passwords), .clear = clear_passwords};
    return task_state(task, &kind);
}

static const char *value_of(const Secret *secret)
{
    return secret ? secret_value(secret) : NULL;
}

static const char *own_password(const Task *task)
{
    return value_of(task->host->bmc.password);
}

void passwords_prepare(Task *task, const char *factory, bool tries_it_first)
{
    passwords_of(task)->factory = factory;
    passwords_of(task)->tries_factory_first = tries_it_first;
}

const char *passwords_factory(const Task *task)
{
    const char *factory = passwords_of(task)->factory;
    return same(factory, own_password(task)) ? NULL : factory;
}

const char *passwords_previous(const Task *task)
{
    const char *previous = value_of(task->host->bmc.previous_password);
    return same(previous, own_password(task)) ? NULL : previous;
}

/* NULL unless a rotation may have left the BMC with that much of bmc.password. */
static const char *cut_password(const Task *task, size_t i)
{
    const char *state = task->record->rotation, *own = own_password(task);
    if (!passwords_previous(task) || strlen(own) <= (size_t)cuts[i].length)
        return NULL;
    if (!same(state, ROTATION_CHANGING) && !same(state, cuts[i].state))
        return NULL;
    char **cut = &passwords_of(task)->cut[i];
    if (!*cut)
        *cut = g_strndup(own, cuts[i].length);
    return g_utf8_validate(*cut, -1, NULL) ? *cut : NULL;
}

const char *passwords_shortest_cut(const Task *task)
{
    return cut_password(task, G_N_ELEMENTS(cuts) - 1);
}

/* Where the record says nothing, a machine that has been logged in to has had the previous one until now. */
static const char *choose(const Task *task)
{
    const Record *record = task->record;
    if (passwords_of(task)->tries_factory_first && passwords_factory(task))
        return passwords_factory(task);
    if (!passwords_previous(task))
        return own_password(task);
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++)
        if (same(record->rotation, cuts[i].state) && cut_password(task, i))
            return cut_password(task, i);
    if (same(record->rotation, ROTATION_CHANGING) || same(record->rotation, ROTATION_DONE) ||
        same(record->bmc_password, PASSWORD_CHANGING))
        return own_password(task);
    return passwords_previous(task);
}

const char *passwords_current(const Task *task)
{
    Passwords *passwords = passwords_of(task);
    if (!passwords->current)
        passwords->current = choose(task);
    return passwords->current;
}

void passwords_expect(Task *task, const char *password, bool is_sure)
{
    Passwords *passwords = passwords_of(task);
    passwords->current = password;
    passwords->is_sure = is_sure;
    g_clear_pointer(&passwords->refused, g_ptr_array_unref);
}

void passwords_choose_again(Task *task)
{
    passwords_of(task)->tries_factory_first = false;
    passwords_expect(task, NULL, false);
}

/* The row of `cuts` that the current password is from, or -1. */
static int find_cut(const Task *task)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++)
        if (passwords_current(task) == passwords_of(task)->cut[i])
            return (int)i;
    return -1;
}

int passwords_cut_length(const Task *task)
{
    return find_cut(task) < 0 ? 0 : cuts[find_cut(task)].length;
}

bool passwords_are_in_doubt(const Task *task)
{
    return same(task->record->bmc_password, PASSWORD_CHANGING) ||
           same(task->record->rotation, ROTATION_CHANGING);
}

static bool is_untried(const Task *task, const char *password)
{
    return password &&
           !g_ptr_array_find_with_equal_func(passwords_of(task)->refused, password, g_str_equal, NULL);
}

static const char *find_untried(const Task *task)
{
    if (task->options->replaced && is_untried(task, passwords_factory(task)))
        return passwords_factory(task);
    const char *whole[] = {own_password(task), passwords_previous(task), passwords_factory(task)};
    for (size_t i = 0; i < G_N_ELEMENTS(whole); i++)
        if (is_untried(task, whole[i]))
            return whole[i];
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++)
        if (is_untried(task, cut_password(task, i)))
            return cut_password(task, i);
    return NULL;
}

bool passwords_try_next(Task *task)
{
    Passwords *passwords = passwords_of(task);
    if (passwords->is_sure)
        return false;
    if (!passwords->refused)
        passwords->refused = g_ptr_array_new();
    g_ptr_array_add(passwords->refused, (char *)passwords_current(task));
    const char *next = find_untried(task);
    if (next)
        passwords->current = next;
    return next;
}

int passwords_count_refused(const Task *task)
{
    return (int)array_length(passwords_of(task)->refused);
}

static const char *rotation_state(const Task *task)
{
    if (!passwords_previous(task))
        return NULL;
    if (find_cut(task) >= 0)
        return cuts[find_cut(task)].state;
    return same(passwords_current(task), own_password(task)) ? ROTATION_DONE : ROTATION_DUE;
}

void passwords_note_success(Task *task)
{
    Record *record = task->record;
    const char *state = rotation_state(task), *before = record->rotation ? record->rotation : ROTATION_DUE;
    if (same(before, ROTATION_CHANGING) || (state && !same(state, before)))
        record->password_unshared = true;
    if (!same(state, ROTATION_DUE) && find_cut(task) < 0)
        record_close_findings(record, CODE_BMC_PASSWORD_NOT_ROTATED);
    if (passwords_factory(task))
        set_text(&record->bmc_password,
                 same(passwords_current(task), passwords_factory(task)) ? PASSWORD_FACTORY : PASSWORD_OURS);
    set_text(&record->rotation, state);
    passwords_of(task)->proven_after = record->password_changes;
}

bool passwords_have_changed(const Task *task)
{
    return passwords_are_in_doubt(task) || passwords_of(task)->proven_after != task->record->password_changes;
}

void passwords_scrub(const Host *host, GString *text)
{
    const char *own = value_of(host->bmc.password), *previous = value_of(host->bmc.previous_password);
    /* One may be a part of the other, so the longer goes first. */
    if (own && previous && strlen(previous) > strlen(own))
        g_string_replace(text, previous, "[password]", 0);
    if (own)
        g_string_replace(text, own, "[password]", 0);
    if (previous)
        g_string_replace(text, previous, "[password]", 0);
    for (size_t i = 0; own && i < G_N_ELEMENTS(cuts); i++) {
        g_autofree char *cut = g_strndup(own, cuts[i].length);
        g_string_replace(text, cut, "[password]", 0);
    }
}
