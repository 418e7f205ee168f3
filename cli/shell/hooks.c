/* The statements on hooks and change feeds. */
#include "cli/shell/verb.h"

const struct shell_verb shell_hook_verbs[] = {
    {"attach_hook",
     "'TABLE', 'HOOK' [, {PLUGIN => 'NAME', ORDER => N, RIGHTS => 'server', ARGUMENTS => {...}}]",
     "Have a plugin watch a table's writes. It reads other tables with the writer's rights, unless "
     "RIGHTS gives it the server's. `describe` shows a table's hooks.",
     "attach_hook 'users', 'taste', {PLUGIN => 'lookup', ARGUMENTS => {ON => 'bhvr:play',\n"
     "  FROM => 'music', READ => 'info:tag/*', INTO => 'bhvr:taste/'}}",
     2, 3, .method = "attach_hook", .second = "hook", .done = "Attached hook"},
    {"detach_hook", "'TABLE', 'HOOK'", "Remove a hook. What it wrote stays.", NULL, 2, 2,
     .method = "detach_hook", .second = "hook", .done = "Detached hook"},
    {"enable_feed", "'TABLE' [, {RETENTION => SECONDS}]",
     "Start a table's change feed, or change how long it keeps records; 7 days for a new feed.",
     NULL, 1, 2, .method = "enable_feed", .done = "Enabled the change feed of"},
    {"disable_feed", "'TABLE'", "Stop a table's change feed and remove its records.", NULL, 1, 1,
     .method = "disable_feed", .done = "Disabled the change feed of"},
    {0},
};
