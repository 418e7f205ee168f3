/* The rights of whoever started a backfill. The job outlives the call, and may go on after a
 * restart or on another server, so the tables that its caller may read are stored with the hook. */
#ifndef COPROC_HOOKS_RIGHTS_H
#define COPROC_HOOKS_RIGHTS_H

#include "base/scope.h"
#include "profile/view.h"

/* On the caller's thread: writes them into the hook's config. */
void hook_rights_record(struct profile_db *db, json_t *config);

/* A scope that holds hooks to them. It borrows `config`. */
struct scope hook_rights_scope(const json_t *config);

#endif
