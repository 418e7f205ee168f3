/* What this program is made of. */
#ifndef CLI_SERVE_ASSEMBLE_H
#define CLI_SERVE_ASSEMBLE_H

/* Registers the core and each application. Once, before any thread starts. The shell and the
 * commands on tokens read the same tables as a server does. */
void serve_assemble(void);

#endif
