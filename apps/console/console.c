/* The files of apps/console/static/, built into the program by the assembler. */
#include "rpc/http/pages.h"

/* A line for each text file: a C name, its path in URLs, its name in the folder and its type. */
#define FILES(FILE)                                                                                \
    FILE(console_html, "/", "index.html", "text/html")                                             \
    FILE(console_style, "/console.css", "console.css", "text/css")                                 \
    FILE(script_console, "/console.js", "console.js", "text/javascript")                           \
    FILE(script_server, "/server.js", "server.js", "text/javascript")                              \
    FILE(script_format, "/format.js", "format.js", "text/javascript")                              \
    FILE(script_elements, "/elements.js", "elements.js", "text/javascript")                        \
    FILE(script_charts, "/charts.js", "charts.js", "text/javascript")                              \
    FILE(script_tables, "/tables.js", "tables.js", "text/javascript")                              \
    FILE(script_profile, "/profile.js", "profile.js", "text/javascript")                           \
    FILE(script_audience, "/audience.js", "audience.js", "text/javascript")                        \
    FILE(script_series, "/series.js", "series.js", "text/javascript")                              \
    FILE(script_jobs, "/jobs.js", "jobs.js", "text/javascript")

#define EMBED(name, path, file, media_type)                                                        \
    __asm__(".pushsection .rodata\n" #name ":\n"                                                   \
            ".incbin \"apps/console/static/" file "\"\n"                                           \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char(name)[] __attribute__((visibility("hidden")));                               \
    static HTTP_PAGE(serve_##name)                                                                 \
    {                                                                                              \
        (void)service, (void)caller, (void)err;                                                    \
        reply->type = media_type "; charset=utf-8";                                                \
        buffer_add(&reply->body, slice_of(name));                                                  \
        return FACET_OK;                                                                           \
    }

#define ROUTE(name, path, file, media_type)                                                        \
    {"GET", (path), .page = serve_##name, .needs_no_token = true},

FILES(EMBED)

const struct http_route console_routes[] = {FILES(ROUTE){0}};
