/* Lets SIGINT and SIGTERM end an import between lines, so that it can give its account. */
#ifndef CLI_INPUT_INTERRUPT_H
#define CLI_INPUT_INTERRUPT_H

#include "facet_types.h"

/* The first signal is noted and breaks a read that waits; the same again ends the process. */
void interrupt_defer(void);

/* FACET_CANCELLED once a signal has come. */
enum facet_code interrupt_check(struct facet_error *err);

/* If one has come, prints `err` and ends the process by that signal, so a calling script stops. */
void interrupt_deliver(const struct facet_error *err);

#endif
