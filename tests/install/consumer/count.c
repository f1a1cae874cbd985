/* Prints the sample count of the capture that the last argument names. */
#include <sampletrie/sampletrie.h>

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct stz_reader *reader = NULL;
    struct stz_profile *profile = NULL;
    struct stz_table *table = NULL;
    struct stz_error *error = stz_reader_open_path(argv[argc - 1], NULL, &reader);
    if (!error)
        error = stz_profile_create(reader, NULL, &profile);
    if (!error)
        error = stz_table_create(profile, NULL, &table);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    else
        printf("%" PRIu64 "\n", table->totals.samples);
    return error != NULL;
}
