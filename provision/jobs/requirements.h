/* What the site file must give before a job can start. */
#pragma once

#include "provision/jobs/job.h"

/* The error names every missing key, with the hosts that lack it. */
bool requirements_check(const Run *run, Needs needs, GError **error);
