/* The rules that hold for any kind of operation (pool/ledger/operation.h).
 *
 * A consent covers one operation. It ends when the write has finished, when the host faults, and when the run
 * is interrupted before the operation has begun to destroy anything. steps/undo.c carries that out. */
#pragma once

#include "pool/ledger/record.h"

/* Opens one, or carries on with the open one, and notes the power state to go back to. `system_runs` says
 * that the host is in a boot of its system, whoever started that. */
Operation *operation_open(Record *record, OperationKind kind, bool system_runs);
void operation_close(Record *record);

/* Call once the consent says what may be erased. It lapses after a day. */
void operation_start_consent(Operation *operation);
void operation_withdraw_consent(Operation *operation);

/* Whether it holds a consent that has not lapsed. `operation` may be NULL. */
bool operation_has_consent(const Operation *operation);

/* Whether the write, or a release, has begun, so that there is no way back. `operation` may be NULL. */
bool operation_has_begun(const Operation *operation);
