/* Writing CSV that a spreadsheet may open. */
#ifndef BASE_CSV_H
#define BASE_CSV_H

#include "base/buffer.h"

/* Whether a spreadsheet could take a cell that starts so for a formula or a signed number. */
bool csv_starts_with_sign(struct facet_slice text);

/* Adds one field, in quotes if it needs them or is empty. An apostrophe goes before whatever could
 * be taken for a formula. Bytes that are not text become \xHH. */
void csv_put_field(struct buffer *out, struct facet_slice text);

#endif
