/* HBase's filter language. The size of pages makes no difference to what a scan returns. */
#include "tests/system/fuzz/site.h"

static void list_cells(const msgpack_object *result, struct buffer *cells)
{
    msgpack_object_array rows = wire_get_array(result, "rows");
    for (size_t i = 0; i < rows.size; i++) {
        msgpack_object_array own = wire_get_array(&rows.ptr[i], "cells");
        for (size_t j = 0; j < own.size; j++) {
            wire_object(cells, wire_member(&rows.ptr[i], "row"));
            wire_object(cells, &own.ptr[j]);
        }
    }
}

static bool scan(struct facet_slice filter, int64_t page_cells, struct buffer *cells)
{
    struct buffer out = {0};
    const msgpack_object *result = NULL;
    bool succeeded = false;
    do {
        out.size = 0;
        struct wire_list params = wire_open_map(&out);
        wire_text(wire_key(&params, "table"), "users");
        wire_bytes(wire_key(&params, "filter"), filter);
        wire_int(wire_key(&params, "page_cells"), page_cells);
        /* Trailing spaces choose among these. */
        wire_bool(wire_key(&params, "reverse"), filter.size % 2 == 1);
        wire_int(wire_key(&params, "versions"), filter.size % 4 < 2 ? 1 : 3);
        if (result != NULL) {
            wire_object(wire_key(&params, "cursor"), wire_member(result, "cursor"));
        }
        succeeded = site_call(SLICE("scan"), buffer_slice(&out), &result);
        list_cells(succeeded ? result : NULL, cells);
    } while (succeeded && wire_member(result, "cursor") != NULL);
    buffer_fini(&out);
    return succeeded;
}

static bool run(struct facet_slice filter)
{
    struct buffer whole = {0}, paged = {0};
    bool accepted = scan(filter, 1000, &whole);
    if (accepted) {
        REQUIRE(scan(filter, 5, &paged));
        REQUIRE(slice_equal(buffer_slice(&whole), buffer_slice(&paged)));
    }
    buffer_fini(&whole);
    buffer_fini(&paged);
    return accepted;
}

const struct fuzz_target fuzz_filter = {"filter", .run = run};
