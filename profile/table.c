#include "profile/table.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/observer.h"

enum facet_code profile_table_family(const struct profile_table *table, struct facet_slice name,
                                     const struct profile_family **family, struct facet_error *err)
{
    for (size_t i = 0; i < table->family_count; i++) {
        if (!table->families[i].dropping && slice_equal(table->families[i].name, name)) {
            *family = &table->families[i];
            return FACET_OK;
        }
    }
    struct buffer known = {0};
    for (size_t i = 0; i < table->family_count; i++) {
        if (!table->families[i].dropping) {
            buffer_format(&known, "%s%s", known.size > 0 ? ", " : "", table->families[i].name.data);
        }
    }
    error_write(err, FACET_NOT_FOUND, "unknown family '%s'; table '%s' has: %s", SHOWN(name),
                table->name.data, buffer_text(&known));
    buffer_fini(&known);
    return FACET_NOT_FOUND;
}

enum facet_code profile_table_column(const struct profile_table *table, struct facet_slice column,
                                     const struct profile_family **family,
                                     struct facet_slice *qualifier, struct facet_error *err)
{
    struct facet_slice name;
    if (!slice_split(column, ':', &name, qualifier)) {
        return error_set(err, FACET_INVALID, "'%s' is not a column: write family:qualifier",
                         SHOWN(column));
    }
    CHECK(
        limit_check("the qualifier's size", qualifier->size, "max_key_bytes", MAX_KEY_BYTES, err));
    return profile_table_family(table, name, family, err);
}

const struct profile_attachment *profile_table_attachment(const struct profile_table *table,
                                                          const char *kind, struct facet_slice name)
{
    for (size_t i = 0; i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        if (strcmp(attachment->observer->kind, kind) == 0 && slice_equal(attachment->name, name)) {
            return attachment;
        }
    }
    return NULL;
}

const char *profile_merge_rule_name(enum profile_merge_rule rule)
{
    static const char *const names[] = {"refuse", "add", "newest", "keep_target"};
    return names[rule];
}

bool profile_merge_rule_parse(struct facet_slice name, enum profile_merge_rule *rule)
{
    for (enum profile_merge_rule each = 0; each < PROFILE_MERGE_RULES; each++) {
        if (slice_is(name, profile_merge_rule_name(each))) {
            *rule = each;
            return true;
        }
    }
    return false;
}

static int64_t apply_ttl(int64_t live_from, int64_t ttl_seconds, int64_t now)
{
    int64_t last_expired = 0;
    if (ttl_seconds == 0 || __builtin_sub_overflow(now, ttl_seconds * 1000, &last_expired)) {
        return live_from;
    }
    return last_expired < live_from ? live_from : last_expired + 1;
}

int64_t profile_family_live_from(const struct profile_family *family, int64_t now)
{
    int64_t by_old = apply_ttl(family->live_from, family->old_ttl_seconds,
                               now < family->old_ttl_until ? now : family->old_ttl_until);
    return apply_ttl(by_old, family->ttl_seconds, now);
}

bool profile_indexed_table(struct facet_slice name, struct facet_slice *indexed)
{
    struct facet_slice suffix = SLICE(PROFILE_INDEX_SUFFIX);
    bool reverse =
        name.size > suffix.size && slice_equal(slice_after(name, name.size - suffix.size), suffix);
    *indexed = slice_make(name.data, name.size - (reverse ? suffix.size : 0));
    return reverse;
}
