/* libFuzzer's entry points: fuzz TARGET FOLDER [libFuzzer's arguments]. FOLDER is an empty one for
 * the site, but for a folder `seeds` in it, which is filled. */
#include "cli/serve/assemble.h"
#include "tests/system/fuzz/site.h"

#include <stdio.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *target;
static const char *folder;

static void save_seed(struct facet_slice input)
{
    static unsigned count;
    struct buffer path = {0};
    buffer_format(&path, "%s/seeds/%u", folder, count++);
    FILE *file = fopen(buffer_text(&path), "wb");
    REQUIRE(file != NULL && fwrite(input.data, 1, input.size, file) == input.size);
    REQUIRE(fclose(file) == 0);
    buffer_fini(&path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    char **words = *argv;
    REQUIRE(*argc >= 3);
    for (size_t i = 0; target == NULL || strcmp(target->name, words[1]) != 0; i++) {
        REQUIRE((target = fuzz_target_at(i)) != NULL);
    }
    folder = words[2];
    words[2] = words[0];
    *argv += 2;
    *argc -= 2;
    serve_assemble();
    site_open(folder);
    fuzz_seeds(target, save_seed);
    return atexit(site_close);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    site_run(target, slice_make(data, size));
    return 0;
}
