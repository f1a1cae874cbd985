// Prints any profile as folded stacks, from C++.
#include <sampletrie/export.h>
#include <sampletrie/import.h>
#include <sampletrie/sampletrie.h>

#include <cstdio>

int main(int argc, char **argv)
{
    stz_reader *reader = nullptr;
    stz_profile *profile = nullptr;
    stz_export_options options = {sizeof options, STZ_EXPORT_FOLDED};
    stz_error *error = stz_import_open(argv + 1, argc - 1, nullptr, &reader);
    if (!error)
        error = stz_profile_create(reader, nullptr, &profile);
    if (!error)
        error = stz_export(profile, &options, stz_sink_from_fd(fileno(stdout)));
    if (error)
        std::fprintf(stderr, "%s\n", error->message);
    return error != nullptr;
}
