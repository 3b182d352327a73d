#include "vm-lab/service.h"

#include "base/clock.h"
#include "vm-lab/machine.h"
#include "vm-lab/resources.h"

static void refuse(Request *request, guint status, const char *id, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

static void refuse(Request *request, guint status, const char *id, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args), *message = g_utf8_make_valid(raw, -1);
    va_end(args);
    request_reply_json(request, status,
                       json_pack("{s{ss ss s[{ss+ ss ss}]}}", "error", "code", "Base.1.8.GeneralError",
                                 "message", message, "@Message.ExtendedInfo", "MessageId", "Base.1.8.", id,
                                 "Message", message, "Severity", "Critical"));
    if (status == 401)
        request_reply_header(request, "WWW-Authenticate", "Basic realm=\"BMC\"");
}

static bool check_password(Machine *machine, const char *username, const char *password)
{
    bool right = same(username, machine->lab->bmc.username) && same(password, machine->lab->bmc.password) &&
                 !machine_fault(machine, "wrong-password");
    machine->refused_logins += !right;
    return right;
}

static bool is_authorized(Machine *machine, const Request *request)
{
    const char *token = request_header(request, "X-Auth-Token"),
               *basic = request_header(request, "Authorization"), *id;
    json_t *known;
    json_object_foreach (machine->sessions, id, known)
        if (same(token, json_string_value(known)))
            return true;
    if (!basic || !g_str_has_prefix(basic, "Basic "))
        return false;
    gsize length;
    g_autofree guchar *decoded = g_base64_decode(basic + strlen("Basic "), &length);
    g_autofree char *pair = g_strndup((char *)decoded, length);
    g_auto(GStrv) parts = g_strsplit(pair ? pair : "", ":", 2);
    return parts[0] && check_password(machine, parts[0], parts[1]);
}

static void log_in(Machine *machine, Request *request, const json_t *body)
{
    if (!check_password(machine, json_text(body, "UserName"), json_text(body, "Password"))) {
        refuse(request, 401, "NoValidSession", "The user name or password is wrong.");
    } else if ((int)json_object_size(machine->sessions) >= machine->lab->bmc.session_slots) {
        refuse(request, 503, "SessionLimitExceeded", "Every session is in use.");
    } else {
        g_autofree char *path = g_strdup_printf(SESSIONS "/%d", ++machine->logins),
                        *token = g_uuid_string_random();
        json_put(machine->sessions, strrchr(path, '/') + 1, token);
        request_reply_json(request, 201, resource_get(machine, path));
        request_reply_header(request, "Location", path);
        request_reply_header(request, "X-Auth-Token", token);
    }
}

static char *etag_of(const json_t *resource)
{
    g_autofree char *text = json_to_text(resource);
    return g_strdup_printf("\"%08x\"", g_str_hash(text));
}

static bool is_one_of(const char *value, const char *const *allowed)
{
    return value && g_strv_contains(allowed, value);
}

static void patch_system(Machine *machine, Request *request, json_t *body)
{
    const char *key;
    json_t *value, *boot = json_at(body, "Boot");
    if (!json_is_object(boot) || json_object_size(body) != 1) {
        refuse(request, 400, "PropertyNotWritable", "Only Boot can be written.");
        return;
    }
    json_object_foreach (boot, key, value) {
        const char *text = json_string_value(value);
        if (!(same(key, "BootSourceOverrideTarget") && is_one_of(text, WORDS(BOOT_TARGETS))) &&
            !(same(key, "BootSourceOverrideEnabled") &&
              is_one_of(text, WORDS("Disabled", "Once", "Continuous"))) &&
            !(same(key, "BootSourceOverrideMode") && same(text, "UEFI"))) {
            refuse(request, 400, "PropertyValueNotInList", "%s cannot take that value.", key);
            return;
        }
    }
    if (json_at(boot, "BootSourceOverrideTarget"))
        set_text(&machine->boot_target, json_text(boot, "BootSourceOverrideTarget"));
    if (json_at(boot, "BootSourceOverrideEnabled"))
        set_text(&machine->boot_enabled, json_text(boot, "BootSourceOverrideEnabled"));
    request_reply(request, 204, NULL, "");
}

static void patch_bios(Machine *machine, Request *request, json_t *attributes)
{
    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value) {
        const json_t *current = json_object_get(machine->bios, name);
        if (!current || (json_typeof(current) != json_typeof(value) &&
                         !(json_is_boolean(current) && json_is_boolean(value)))) {
            refuse(request, 400, current ? "PropertyValueTypeError" : "PropertyUnknown",
                   "The attribute %s is unknown, or of another type.", name);
            return;
        }
    }
    json_object_update(machine->pending_bios, attributes);
    request_reply(request, 204, NULL, "");
}

static void reset(Machine *machine, Request *request, const char *type)
{
    g_autoptr(GError) error = NULL;
    if (!is_one_of(type, WORDS(RESET_TYPES))) {
        refuse(request, 400, "ActionParameterNotSupported", "That ResetType is not supported.");
        return;
    }
    if (machine_is_on(machine) == same(type, "On")) {
        refuse(request, 409, "ResourceInUse", "The server is already powered %s.",
               same(type, "On") ? "on" : "off");
        return;
    }
    if (machine_fault(machine, "stuck-power"))
        type = NULL;
    if (same(type, "GracefulShutdown"))
        machine->backend->press_power_button(machine);
    if (is_one_of(type, WORDS("ForceOff", "ForceRestart", "PowerCycle")))
        machine_power_off(machine);
    if (is_one_of(type, WORDS("On", "ForceRestart", "PowerCycle")) && !machine_power_on(machine, &error))
        refuse(request, 500, "InternalError", "%s", error->message);
    else
        request_reply(request, 204, NULL, "");
}

static void change(Machine *machine, Request *request, const char *path, const json_t *resource, json_t *body)
{
    const char *method = request->method, *match = request_header(request, "If-Match");
    g_autofree char *etag = resource ? etag_of(resource) : NULL;
    json_array_append_new(machine->writes,
                          json_pack("{ss? sf ss? ss? sO?}", "client", request_header(request, "User-Agent"),
                                    "time", clock_wall(), "method", method, "path", path, "body", body));
    if (!json_is_object(body))
        refuse(request, 400, "MalformedJSON", "The body is not a JSON object.");
    else if (resource && match && !same(match, "*") && !same(match, etag))
        refuse(request, 412, "PreconditionFailed", "The ETag does not match.");
    else if (same(method, "POST") && same(path, RESET_ACTION))
        reset(machine, request, json_text(body, "ResetType"));
    else if (same(method, "PATCH") && same(path, SYSTEM))
        patch_system(machine, request, body);
    else if (same(method, "PATCH") && same(path, BIOS_SETTINGS))
        patch_bios(machine, request, json_at(body, "Attributes"));
    else
        refuse(request, 405, "OperationNotAllowed", "%s is not allowed here.", method);
}

static void show(Machine *machine, Request *request, json_t *resource)
{
    g_autofree char *etag = etag_of(resource);
    if (request_query(request, "$expand"))
        resource_expand(machine, resource);
    request_reply_json(request, 200, json_incref(resource));
    request_reply_header(request, "ETag", etag);
}

void service_answer(Machine *machine, Request *request)
{
    g_autofree char *path =
        g_strndup(request->path, strlen(request->path) - g_str_has_suffix(request->path, "/"));
    g_autoptr(json_t) body = json_loads(request->body->str, 0, NULL);
    g_autoptr(json_t) resource = resource_get(machine, path);
    bool reads = same(request->method, "GET") || same(request->method, "HEAD");
    machine->requests++;
    if (machine_fault(machine, "busy-bmc"))
        refuse(request, 503, "ServiceTemporarilyUnavailable", "The service is temporarily unavailable.");
    else if (same(request->method, "POST") && same(path, SESSIONS))
        log_in(machine, request, body);
    else if (!(reads && (same(path, ROOT) || same(path, "/redfish"))) && !is_authorized(machine, request))
        refuse(request, 401, "NoValidSession", "There is no valid session.");
    else if (!resource && !same(path, RESET_ACTION))
        refuse(request, 404, "ResourceMissingAtURI", "There is nothing at %s.", path);
    else if (reads && resource)
        show(machine, request, resource);
    else if (same(request->method, "DELETE") && g_str_has_prefix(path, SESSIONS "/") &&
             json_object_del(machine->sessions, strrchr(path, '/') + 1) == 0)
        request_reply(request, 204, NULL, "");
    else
        change(machine, request, path, resource, body);
    request_reply_header(request, "OData-Version", "4.0");
}
