/* The server's log: one line to standard error, with the time. Control bytes are escaped. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* If standard error is a file, the first notes its name, and the second opens that name again, as
 * is needed after the file was renamed. */
void log_remember_file(void);
void log_reopen(void);

#endif
