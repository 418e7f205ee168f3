/* Errors that point into the text of an expression. */
#ifndef BASE_SYNTAX_ERROR_H
#define BASE_SYNTAX_ERROR_H

#include "facet_types.h"

/* Turns the message into "WHAT at character N: MESSAGE: before<here>after", for byte `at`. */
void error_point_at(struct facet_error *err, const char *what, struct facet_slice text, size_t at);

#endif
