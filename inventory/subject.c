#include "inventory/subject.h"

static void subject_finding_free(void *data)
{
    SubjectFinding *entry = data;
    g_free((char *)entry->about.name);
    finding_free(entry->finding);
    g_free(entry->device);
    g_free(entry->far_device);
    json_decref(entry->more);
    g_free(entry);
}

GPtrArray *subject_findings_new(void)
{
    return g_ptr_array_new_with_free_func(subject_finding_free);
}

SubjectFinding *subject_findings_add(GPtrArray *list, Subject about, const Finding *finding, json_t *more)
{
    SubjectFinding *entry = g_new(SubjectFinding, 1);
    *entry = (SubjectFinding){.about = {about.kind, g_strdup(about.name)},
                              .finding = finding_copy(finding),
                              .more = json_incref(more)};
    g_ptr_array_add(list, entry);
    return entry;
}

SubjectFinding *subject_findings_add_copy(GPtrArray *list, const SubjectFinding *entry)
{
    SubjectFinding *copy = subject_findings_add(list, entry->about, entry->finding, entry->more);
    subject_finding_set_devices(copy, entry->device, entry->far_device);
    return copy;
}

void subject_finding_set_devices(SubjectFinding *entry, const char *device, const char *far_device)
{
    set_text(&entry->device, device);
    set_text(&entry->far_device, far_device);
}

json_t *subject_finding_to_json(const SubjectFinding *entry)
{
    json_t *json = finding_to_json(entry->finding, entry->about.name);
    if (entry->more)
        json_object_update(json, entry->more);
    return json;
}
