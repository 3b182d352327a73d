#include "pool/scheduler/kubernetes/pod.h"

#include "base/text.h"

static const json_t *controller_of(const json_t *pod)
{
    JSON_EACH (owner, json_at(pod, "metadata/ownerReferences"))
        if (json_is_true(json_at(owner, "controller")))
            return owner;
    return NULL;
}

bool pod_is_work(const json_t *pod)
{
    return !same(json_text(controller_of(pod), "kind"), "DaemonSet") &&
           !json_object_get(json_at(pod, "metadata/annotations"), "kubernetes.io/config.mirror");
}

/* An extended resource has a domain in its name, as nvidia.com/gpu has, and must be among the limits. Charts
 * often ask for none of one. */
static bool has_extended_resource(const json_t *containers)
{
    JSON_EACH (container, containers) {
        const char *name;
        json_t *amount;
        json_object_foreach (json_at(container, "resources/limits"), name, amount)
            if (strchr(name, '/') && !same(json_string_value(amount), "0"))
                return true;
    }
    return false;
}

bool pod_can_move(const json_t *pod)
{
    const char *kind = json_text(controller_of(pod), "kind");
    if (!kind || !g_strv_contains(WORDS("ReplicaSet", "StatefulSet", "ReplicationController"), kind))
        return false;
    if (json_array_size(json_at(pod, "spec/resourceClaims")) ||
        has_extended_resource(json_at(pod, "spec/containers")) ||
        has_extended_resource(json_at(pod, "spec/initContainers")))
        return false;
    return !json_text(pod, "metadata/deletionTimestamp");
}

char *pod_describe(const json_t *pod, const char *hindrance)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "pod %s/%s", json_text(pod, "metadata/namespace"), json_text(pod, "metadata/name"));
    const json_t *controller = controller_of(pod);
    if (controller)
        g_string_append_printf(text, " of %s %s", json_text(controller, "kind"),
                               json_text(controller, "name"));
    if (json_text(pod, "metadata/deletionTimestamp"))
        g_string_append(text, " (terminating)");
    else if (hindrance)
        g_string_append_printf(text, " (%s)", hindrance);
    return text_printable(text->str);
}
