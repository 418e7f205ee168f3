/* A plugin built for an interface that the server does not have. */
#include "facet_coproc.h"

const struct facet_plugin facet_plugin = {.version = FACET_COPROC_VERSION + 1};
