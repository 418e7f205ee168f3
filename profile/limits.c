#include "profile/limits.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>

enum facet_code limit_check_row(struct facet_slice row, struct facet_error *err)
{
    if (row.size == 0) {
        return error_set(err, FACET_INVALID, "the row key is empty");
    }
    return limit_check("the row key's size", row.size, "max_key_bytes", MAX_KEY_BYTES, err);
}

enum facet_code limit_check_name(const char *what, struct facet_slice name, const char *marks,
                                 struct facet_error *err)
{
    CHECK(limit_check("the name's size", name.size, "max_name_bytes", MAX_NAME_BYTES, err));
    bool plain = name.size > 0 && name.data[0] != '-' && name.data[0] != '.' && text_is_utf8(name);
    plain = plain && name.data[0] != ' ' && name.data[name.size - 1] != ' ';
    for (size_t i = 0; plain && i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        plain = isalnum(byte) || byte >= 0x80 || (byte != 0 && strchr(marks, byte) != NULL);
    }
    if (!plain) {
        bool spaces = marks[0] == ' '; /* Listed first, and unreadable among the others. */
        return error_set(err, FACET_INVALID,
                         "'%s' is no %s name: use letters, digits%s and %s, and start with "
                         "neither - nor .",
                         SHOWN(name), what, spaces ? ", inner spaces" : "", marks + spaces);
    }
    return FACET_OK;
}
