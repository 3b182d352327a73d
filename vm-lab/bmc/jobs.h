/* An iDRAC's job queue and Lifecycle Controller. Pending BIOS values take effect only through a job. */
#pragma once

#include "vm-lab/bmc/exchange.h"
#include "vm-lab/bmc/resources.h"

#define JOBS "Oem/Dell/Jobs"
#define LIFECYCLE_STATUS "Oem/Dell/DellLCService/Actions/DellLCService.GetRemoteServicesAPIStatus"

Builder jobs_queue, jobs_tasks, jobs_lifecycle_service;

/* Every job ever made, for the lab's status. */
json_t *jobs_describe(Machine *machine);

/* Adds a job that is already Scheduled. */
void jobs_schedule(Machine *machine);

/* Deletes the jobs that have yet to run, and the pending values with them. */
void jobs_cancel(Machine *machine);

/* At POST: true if a job starts, which puts the pending values into the BIOS until it ends. */
bool jobs_start(Machine *machine);
void jobs_end(Machine *machine, bool power_was_cut);

/* True when it has refused the request, because a job is unfinished. */
bool jobs_refuse_another(Exchange *exchange);

/* Answers a PATCH whose values are now pending. */
bool jobs_answer_patch(Exchange *exchange);

bool jobs_post(Exchange *exchange);
bool jobs_delete(Exchange *exchange);
bool jobs_answer_lifecycle_status(Exchange *exchange);
