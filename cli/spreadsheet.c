#include "cli/spreadsheet.h"

#include "base/csv.h"
#include "base/number.h"
#include "base/timestamp.h"
#include "cli/output.h"

static void add_field(struct spreadsheet *sheet, struct facet_slice bytes, char end)
{
    struct buffer *line = &sheet->line;
    sheet->field.size = 0;
    output_escape(&sheet->field, bytes);
    struct facet_slice text = buffer_slice(&sheet->field);
    double number = 0;
    buffer_add_byte(line, '"');
    if (csv_starts_with_sign(text) && !number_parse_float(text, &number)) {
        buffer_add_byte(line, '\'');
    }
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') {
            buffer_add(line, SLICE("\"\""));
        } else if (text.data[i] == ';' && csv_starts_with_sign(slice_after(text, i + 1))) {
            /* Where lists are separated by semicolons, a new cell would begin here. */
            buffer_add(line, SLICE("\\x3B"));
        } else {
            buffer_add_byte(line, (unsigned char)text.data[i]);
        }
    }
    buffer_format(line, "\"%c", end);
}

void spreadsheet_print(struct spreadsheet *sheet, struct facet_slice row, struct facet_slice column,
                       const int64_t *time, struct facet_slice value)
{
    sheet->line.size = 0;
    add_field(sheet, row, ',');
    add_field(sheet, column, ',');
    buffer_format(&sheet->line, "%s,", time != NULL ? timestamp_format(*time).text : "");
    add_field(sheet, value, '\n');
    output_write(buffer_slice(&sheet->line));
}

void spreadsheet_fini(struct spreadsheet *sheet)
{
    buffer_fini(&sheet->line);
    buffer_fini(&sheet->field);
}
