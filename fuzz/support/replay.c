/* Runs a fuzz target without libFuzzer, on every file under the paths that it is given. */
#include "fuzz/support/target.h"

#include <err.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_OPEN_DIRECTORIES 8

static size_t replayed_count;

static int replay_file(const char *path, const struct stat *status, int kind)
{
    if (kind != FTW_F)
        return 0;
    size_t size = (size_t)status->st_size;
    uint8_t *data = malloc(size ? size : 1); /* exact, so that a sanitizer sees an overrun */
    FILE *file = fopen(path, "rb");
    if (!data || !file || fread(data, 1, size, file) != size)
        err(EXIT_FAILURE, "%s", path);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
    replayed_count++;
    return 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (ftw(argv[i], replay_file, MAX_OPEN_DIRECTORIES))
            err(EXIT_FAILURE, "%s", argv[i]);
    if (!replayed_count)
        errx(EXIT_FAILURE, "no input to replay");
    return EXIT_SUCCESS;
}
