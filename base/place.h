/* Errors that point into the text of an expression. */
#ifndef BASE_PLACE_H
#define BASE_PLACE_H

#include "facet_types.h"

/* Turns the message into "WHAT at character N: MESSAGE: before<here>after", for byte `at`. */
void place_error(struct facet_error *err, const char *what, struct facet_slice text, size_t at);

#endif
