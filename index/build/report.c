#include "index/build/report.h"

#include "base/memory.h"
#include "base/text.h"

static const char *const problem_names[] = {"unparsed", "missing", "extra", "stale"};

void index_report_problem(struct index_report *report, enum index_problem problem,
                          struct facet_slice row, struct facet_slice value)
{
    if (++report->problems[problem] > MAX_REPORT_EXAMPLES) {
        return;
    }
    if (report->examples == NULL) {
        report->examples = json_array();
    }
    struct buffer key = {0};
    text_escape(&key, row);
    bool unloaded = value.data == NULL && value.size > 0;
    json_array_append_new(report->examples,
                          json_pack("{ss ss ss}", "problem", problem_names[problem], "row",
                                    buffer_text(&key), "value",
                                    SHOWN(unloaded ? SLICE("(too long)") : value)));
    buffer_fini(&key);
}

static void set_count(json_t *json, const char *name, uint64_t count)
{
    json_object_set_new(json, name, json_integer((json_int_t)count));
}

static uint64_t get_count(const json_t *json, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(json, name));
}

json_t *index_report_json(const struct index_report *report, bool verification)
{
    json_t *json = memory_require(json_object());
    set_count(json, "rows", report->rows);
    set_count(json, "entries", report->entries);
    for (size_t i = 0; i < (verification ? INDEX_PROBLEM_KINDS : 1); i++) {
        set_count(json, problem_names[i], report->problems[i]);
    }
    if (verification) {
        set_count(json, "repaired", report->repaired);
    }
    json_object_set_new(json, "examples",
                        report->examples == NULL ? json_array() : json_deep_copy(report->examples));
    return json;
}

void index_report_resume(struct index_report *report, const json_t *json)
{
    report->rows = get_count(json, "rows");
    report->entries = get_count(json, "entries");
    report->problems[INDEX_PROBLEM_UNPARSED] =
        get_count(json, problem_names[INDEX_PROBLEM_UNPARSED]);
    report->examples = json_deep_copy(json_object_get(json, "examples"));
}

void index_report_fini(struct index_report *report)
{
    json_decref(report->examples);
    *report = (struct index_report){0};
}
