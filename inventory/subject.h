/* What a finding, an event or a lock can be about, and the findings that are about no host. */
#pragma once

#include "inventory/finding.h"

typedef enum { SUBJECT_HOST, SUBJECT_LINK, SUBJECT_SWITCH, SUBJECT_GROUP } SubjectKind;

/* Names are compared without case, and within their kind. A link is named by one end, such as "leaf1:17". */
typedef struct {
    SubjectKind kind;
    const char *name;
} Subject;

/* A finding about a link, a switch or a group. A host has its findings in its record. */
typedef struct {
    Subject about;
    Finding *finding;
    char *device, *far_device; /* at a link's two ends; otherwise NULL */
    json_t *more;              /* further keys of its JSON, which are only shown; may be NULL */
} SubjectFinding;

/* An array that owns its entries. */
GPtrArray *subject_findings_new(void);
/* Copies the name and the finding, shares `more`, and lends the entry. */
SubjectFinding *subject_findings_add(GPtrArray *list, Subject about, const Finding *finding, json_t *more);
SubjectFinding *subject_findings_add_copy(GPtrArray *list, const SubjectFinding *entry);
void subject_finding_set_devices(SubjectFinding *entry, const char *device, const char *far_device);

json_t *subject_finding_to_json(const SubjectFinding *entry);
