#include "redfish/client/recording.h"

#include "base/regex.h"
#include "base/text.h"
#include "redfish/client/bmc.h"

#define SECRET_KEYS                                                                                          \
    "passw|passphrase|secret|token|credential|community|user_?name|key$|keys$|CertificateString"
#define PERSONAL_MESSAGES "log(ged)? ?(in|on|off|out)|\\buser\\b|account|session|password"

typedef struct {
    GRegex *secret_keys;
    const char *password;
} Scrubber;

static void scrub(const Scrubber *scrubber, json_t *value, bool secret)
{
    const char *key, *text = json_string_value(value), *password = scrubber->password;
    json_t *child;
    if (text &&
        (secret || same(text, password) || (strlen(password) >= SHORTEST_SOUGHT && strstr(text, password))))
        json_string_set(value, "");
    JSON_EACH (item, value)
        scrub(scrubber, item, secret);
    bool personal = json_at(value, "Created") && text_matches(json_text(value, "Message"), PERSONAL_MESSAGES);
    json_object_foreach (value, key, child)
        scrub(scrubber, child,
              !same(key, "@odata.id") && (secret || g_regex_match(scrubber->secret_keys, key, 0, NULL) ||
                                          (personal && (same(key, "Message") || same(key, "MessageArgs")))));
}

static void put_resource(json_t *resources, const char *uri, json_t *body)
{
    const char *path = g_str_has_prefix(uri, "https://") ? strchr(uri + strlen("https://"), '/') : uri;
    g_autofree char *key = path ? g_strndup(path, strlen(path) - g_str_has_suffix(path, "/")) : NULL;
    if (key)
        json_object_set(resources, key, body);
}

static void put_expanded(json_t *resources, const char *uri, json_t *page)
{
    JSON_EACH (member, json_at(page, "Members"))
        if (uri_of(member) && json_at(member, "Id")) {
            put_resource(resources, uri_of(member), member); /* what is read alone comes later, and wins */
            json_array_set_new(json_at(page, "Members"), member_i,
                               json_pack("{ss}", "@odata.id", uri_of(member)));
        }
    g_autofree char *plain = g_strndup(uri, strcspn(uri, "?"));
    put_resource(resources, plain, page);
}

json_t *recording_scrub(json_t *read, const char *password)
{
    g_autoptr(GRegex) secret_keys = regex_get(SECRET_KEYS, G_REGEX_CASELESS | G_REGEX_RAW);
    json_t *resources = json_object();
    const char *uri;
    json_t *read_body;
    json_object_foreach (read, uri, read_body) {
        g_autoptr(json_t) body = json_deep_copy(read_body);
        scrub(&(Scrubber){secret_keys, password}, body, false);
        (g_str_has_suffix(uri, "?$expand=.") ? put_expanded : put_resource)(resources, uri, body);
    }
    return resources;
}

bool recording_save(json_t *read, const char *password, const char *path, GError **error)
{
    g_autoptr(json_t) resources = recording_scrub(read, password);
    g_autofree char *text = json_dumps(resources, JSON_INDENT(1));
    return g_file_set_contents(path, text, -1, error);
}
