#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <stdarg.h>
#include <stdio.h>

void log_line(const char *format, ...)
{
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    struct buffer line = {0};
    buffer_format(&line, "%s ", timestamp_format(clock_now_ms((struct clock){0})).text);
    text_escape(&line, slice_of(message));
    buffer_add_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
    buffer_fini(&line);
}
