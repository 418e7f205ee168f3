#include "base/log.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char file_name[PATH_MAX]; /* Empty unless standard error is a file. */

void log_line(const char *format, ...)
{
    char *message = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&message, format, args);
    va_end(args);

    struct buffer line = {0};
    buffer_format(&line, "%s ", timestamp_format(clock_now_ms((struct clock){0})).text);
    text_escape(&line, slice_of(memory_require(size < 0 ? NULL : message)));
    free(message);
    buffer_add_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
    buffer_fini(&line);
}

void log_remember_file(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || !S_ISREG(status.st_mode) ||
        realpath("/proc/self/fd/2", file_name) == NULL) {
        file_name[0] = '\0';
    }
}

void log_reopen(void)
{
    if (file_name[0] == '\0') {
        return;
    }
    int file = open(file_name, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0) {
        log_line("cannot reopen the log %s: %s", file_name, strerror(errno));
        return;
    }
    dup2(file, STDERR_FILENO);
    close(file);
}
