#include "validate/parse/nvidia_smi.h"

#include "validate/parse/pci.h"

#include <libxml/parser.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

static const char *key_of(const xmlNode *element)
{
    const char *name = (const char *)element->name;
    for (const char *const *prefix = WORDS("clocks_throttle_reason", "clocks_event_reason"); *prefix;
         prefix++) {
        const char *rest = g_str_has_prefix(name, *prefix) ? name + strlen(*prefix) : "";
        if (same(rest, "s"))
            return "reasons";
        if (*rest == '_')
            return rest + 1;
    }
    return name;
}

static json_t *from_element(xmlNode *element)
{
    if (!xmlFirstElementChild(element)) {
        const xmlNode *leaf = element->children;
        g_autofree char *text = g_strdup(leaf && leaf->type == XML_TEXT_NODE ? (char *)leaf->content : "");
        return json_from_text(g_strstrip(text));
    }
    json_t *object = json_object();
    for (xmlNode *child = xmlFirstElementChild(element); child; child = xmlNextElementSibling(child))
        if (!same(key_of(child), "gpu") && !same(key_of(child), "supported_clocks"))
            json_object_set_new(object, key_of(child), from_element(child));
    return object;
}

static json_t *gpus_of(xmlNode *root)
{
    json_t *gpus = json_array();
    for (xmlNode *child = xmlFirstElementChild(root); child; child = xmlNextElementSibling(child)) {
        if (!same(key_of(child), "gpu") || !xmlFirstElementChild(child))
            continue;
        json_t *gpu = from_element(child);
        xmlChar *id = xmlGetProp(child, (const xmlChar *)"id");
        g_autofree char *address =
            pci_address_from_nvidia(id ? (char *)id : json_text(gpu, "pci/pci_bus_id"));
        xmlFree(id);
        json_put(gpu, "address", address ? address : "GPU");
        json_array_append_new(gpus, gpu);
    }
    return gpus;
}

/* Users name their processes, with any bytes; a name must not spoil the report. */
static GString *without_processes(const char *start, const char *end)
{
    GString *xml = g_string_new(NULL);
    for (const char *from, *to;
         (from = strstr(start, "<processes>")) && (to = strstr(from, "</processes>")) && to < end;
         start = to + strlen("</processes>"))
        g_string_append_len(xml, start, from - start);
    return g_string_append_len(xml, start, end - start);
}

/* libxml2 2.9 sets itself up on first use, which is not safe in two workers at once. */
__attribute__((constructor)) static void set_up_libxml2(void)
{
    xmlInitParser();
}

static json_t *parse(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = snapshot_output(snapshot, name, &(int){0});
    /* Starting at the root leaves out the DOCTYPE, and so every entity. */
    const char *start = text ? strstr(text, "<nvidia_smi_log>") : NULL;
    const char *end = start ? strstr(start, "</nvidia_smi_log>") : NULL;
    if (!end)
        return fail_null(error, ERR_INPUT, SMI_FILE " %s", start ? "is cut short" : "holds no XML report");
    g_autoptr(GString) xml = without_processes(start, end + strlen("</nvidia_smi_log>"));
    g_autoptr(xmlDoc) document = xmlReadMemory(xml->str, (int)xml->len, NULL, "UTF-8",
                                               XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
    g_autoptr(json_t) report = root ? from_element(root) : NULL;
    if (smi_number(report, "attached_gpus") < 0)
        return fail_null(error, ERR_INPUT, SMI_FILE " %s",
                         root ? "gives no count of GPUs" : "is not well-formed");
    json_object_set_new(report, "gpus", gpus_of(root));
    return g_steal_pointer(&report);
}

json_t *smi_read(const Snapshot *snapshot, GError **error)
{
    return snapshot_parse(snapshot, SMI_FILE, parse, error);
}

gint64 smi_number(const json_t *object, const char *path)
{
    const char *text = json_text(object, path);
    return text && g_ascii_isdigit(*text) ? (gint64)MIN(g_ascii_strtoull(text, NULL, 10), G_MAXINT32) : -1;
}
