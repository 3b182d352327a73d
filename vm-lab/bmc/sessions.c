#include "vm-lab/bmc/sessions.h"

#include "vm-lab/bmc/recording.h"
#include "vm-lab/bmc/resources.h"
#include "vm-lab/bmc/tasks.h"

#define TOKEN_USES 8
#define STRAY_REQUEST 3
#define SHORTEST_PASSWORD 8

const char *sessions_path(const Machine *machine)
{
    if (machine->recording)
        return recording_sessions_path(machine->recording);
    return machine_fault(machine, "bare-login") ? ROOT "/Oem/Logins" : ROOT "/SessionService/Sessions";
}

/* The id of the session that the request is about, or NULL. */
static const char *session_named(const Exchange *exchange)
{
    const char *rest = path_below(exchange->path, sessions_path(exchange->machine));
    return rest && json_object_get(exchange->machine->sessions, rest) ? rest : NULL;
}

static json_t *describe(const Machine *machine, const char *id)
{
    g_autofree char *path = g_strjoin("/", sessions_path(machine), id, NULL);
    return resource_new(path, "Session.v1_1_0", json_pack("{ss}", "UserName", machine->lab->bmc.username));
}

static json_t *password_change_message(const Exchange *exchange)
{
    json_t *message =
        exchange_message(exchange, "PasswordChangeRequired", "This account needs a new password.");
    json_append_to(message, "MessageArgs", OWN_ACCOUNT);
    return message;
}

static bool check_password(Machine *machine, const char *username, const char *password)
{
    bool right = same(username, machine->lab->bmc.username) && same(password, machine->password) &&
                 !machine_fault(machine, "wrong-password");
    machine->refused_logins += !right;
    return right;
}

static bool open_session(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    g_autofree char *id = g_strdup_printf("%d", ++machine->logins), *token = g_uuid_string_random();
    json_object_set_new(machine->sessions, id, json_pack("{ss si}", "token", token, "uses", 0));
    json_t *session = describe(machine, id);
    if (machine_fault(machine, "password-change"))
        json_object_set_new(session, "@Message.ExtendedInfo",
                            json_pack("[o]", password_change_message(exchange)));
    const char *foreign = machine_fault(machine, "foreign-links");
    exchange_header(exchange, "Location", "%s%s%s", foreign ? "https://" : "", foreign ? foreign : "",
                    json_text(session, "@odata.id"));
    exchange_header(exchange, "X-Auth-Token", "%s", token);
    exchange_reply(exchange, 201, session);
    return !machine_fault(machine, "late-login") || tasks_defer_reply(exchange);
}

static bool refuse_password(Exchange *exchange)
{
    const char *style = machine_fault(exchange->machine, "login-400");
    if (same(style, "id"))
        return exchange_refuse(exchange, 400, "iLO.2.14.UnauthorizedLoginAttempt", "No session was made.");
    return exchange_refuse(exchange, style ? 400 : 401, style ? "GeneralError" : "NoValidSession",
                           "The user name or password is wrong.");
}

bool sessions_log_in(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    bool forced = machine_fault(machine, "sessions-full");
    if (machine_fault(machine, "bare-login") && request_header(exchange->request, "Authorization"))
        return exchange_refuse(exchange, 400, "HeaderInvalid", "A login takes no Authorization header.");
    const char *status = machine_fault(machine, "no-sessions");
    if (status)
        return exchange_refuse(exchange, g_ascii_strtoull(status, NULL, 10), "GeneralError",
                               "No session was made.");
    if (!check_password(machine, json_text(exchange->body, "UserName"),
                        json_text(exchange->body, "Password")))
        return refuse_password(exchange);
    if (forced || (int)json_object_size(machine->sessions) >= machine->lab->bmc.session_slots)
        return exchange_refuse(
            exchange, 503, forced || machine->vendor->idrac ? "IDRAC.2.9.RAC0218" : "SessionLimitExceeded",
            "Every session is in use.");
    return open_session(exchange);
}

static bool use_token(Machine *machine, const char *token)
{
    const char *id;
    json_t *session;
    json_object_foreach (machine->sessions, id, session) {
        if (!same(token, json_text(session, "token")))
            continue;
        json_integer_set(json_at(session, "uses"), json_int(session, "uses") + 1);
        if (json_int(session, "uses") <= TOKEN_USES || !machine_fault_strikes(machine, "expiring-tokens", 1))
            return true;
        json_object_del(machine->sessions, id);
        break;
    }
    return false;
}

static bool use_password(Machine *machine, const char *header)
{
    if (!header || !g_str_has_prefix(header, "Basic "))
        return false;
    if (machine_fault(machine, "sessions-only")) {
        machine->refused_logins++;
        return false;
    }
    gsize length;
    g_autofree guchar *decoded = g_base64_decode(header + strlen("Basic "), &length);
    g_autofree char *pair = g_strndup((char *)decoded, length);
    g_auto(GStrv) parts = g_strsplit(pair ? pair : "", ":", 2);
    if (!parts[0] || !check_password(machine, parts[0], parts[1]))
        return false;
    bool strays = machine_fault(machine, "stray-401") && machine_tally(machine, "stray-401") == STRAY_REQUEST;
    machine->refused_logins += strays;
    return !strays;
}

bool sessions_refuse(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    bool takes_token = !machine_fault(machine, "dead-tokens") || session_named(exchange);
    if (!(takes_token && use_token(machine, request_header(exchange->request, "X-Auth-Token"))) &&
        !use_password(machine, request_header(exchange->request, "Authorization")))
        return exchange_refuse(exchange, 401, "NoValidSession", "There is no valid session.");
    return machine_fault(machine, "password-change") && !session_named(exchange) &&
           !same(exchange->path, TASK_MONITOR) && !same(exchange->path, OWN_ACCOUNT) &&
           exchange_reply(exchange, 403, exchange_error(password_change_message(exchange)));
}

bool sessions_answer(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    const char *id = session_named(exchange);
    if (id && exchange_is(exchange, "DELETE")) {
        json_object_del(machine->sessions, id);
        return exchange_reply(exchange, 204, NULL);
    }
    if (id && exchange_is(exchange, "GET"))
        return exchange_reply(exchange, 200, describe(machine, id));
    if (!exchange_is(exchange, "GET") || !same(exchange->path, sessions_path(machine)))
        return false;
    json_t *members = json_array(), *session;
    json_object_foreach (machine->sessions, id, session)
        json_array_append_new(members, link_to("%s/%s", exchange->path, id));
    return exchange_reply(exchange, 200, collection_new(exchange->path, "Session", members));
}

static size_t length_of_fault(const Machine *machine, const char *name)
{
    const char *value = machine_fault(machine, name);
    return value ? g_ascii_strtoull(value, NULL, 10) : G_MAXSIZE;
}

json_t *accounts_service(const View *view)
{
    size_t longest = length_of_fault(view->machine, "longest-password");
    return with_links(json_pack("{si so*}", "MinPasswordLength", SHORTEST_PASSWORD, "MaxPasswordLength",
                                longest == G_MAXSIZE ? NULL : json_integer((json_int_t)longest)),
                      view->path, WORDS("Accounts"));
}

static bool breaks_policy(const Machine *machine, const char *password)
{
    if (machine_fault(machine, "password-policy") && !strpbrk(password, "0123456789"))
        return true;
    if (machine_fault(machine, "password-history") && same(password, machine->factory_password))
        return true;
    return strlen(password) > length_of_fault(machine, "longest-password");
}

json_t *accounts_list(const View *view)
{
    return json_pack("[{ss ss sn sb} {ss ss sn sb sb}]", "Id", "1", "UserName", "", "Password", "Enabled",
                     false, "Id", "2", "UserName", view->machine->lab->bmc.username, "Password", "Enabled",
                     true, "PasswordChangeRequired", machine_fault(view->machine, "password-change") != NULL);
}

/* The schema's message for a bad value repeats that value. */
bool accounts_patch(Exchange *exchange)
{
    Machine *machine = exchange->machine;
    const char *password = json_text(exchange->body, "Password"),
               *fate = machine_fault(machine, "password-reply");
    if (!password || json_object_size(exchange->body) != 1)
        return exchange_refuse(exchange, 400, "PropertyNotWritable", "Only Password can be written.");
    if (strlen(password) < SHORTEST_PASSWORD)
        return exchange_refuse(exchange, 400, "PropertyValueFormatError",
                               "The value %s for Password is too short.", password);
    if (breaks_policy(machine, password))
        return exchange_refuse(exchange, 400, "PropertyValueFormatError",
                               "The value %s for Password does not meet the policy.", password);
    bool silent = machine_fault_strikes(machine, "password-reply", 1);
    if (!silent || same(fate, "lost")) {
        g_free(machine->password);
        machine->password =
            g_strndup(password, MIN(strlen(password), length_of_fault(machine, "cuts-password")));
        if (machine_fault(machine, "ends-sessions"))
            json_object_clear(machine->sessions);
        json_object_del(machine->faults, "password-change");
    }
    return exchange_reply(exchange, silent ? 0 : 204, NULL);
}
