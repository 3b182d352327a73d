/* A RoCE rail's GID, MTU, PFC, DSCP and ECN: against the profile, as the profile's keys, and as traits. */
#pragma once

#include "validate/checks.h"
#include "validate/parse/roce_ports.h"

#define ROCE_TRAIT "RoCE " /* begins the name of each trait */

/* Judges the GID, and whatever else expect.roce gives. */
void roce_judge_settings(const Host *host, const RocePort *rail, GPtrArray *findings);

/* Warns of the settings in which the rails differ from each other, and which the profile does not give. */
void roce_judge_alike(const Host *host, const GPtrArray *rails, GPtrArray *findings);

/* The keys of expect.roce that describe most of the rails. */
json_t *roce_usual_settings(const GPtrArray *rails);

void roce_add_setting_traits(const GPtrArray *rails, json_t *traits);
