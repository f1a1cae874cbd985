/*
 * Prints a capture's metadata tables as the library reads them, one row per line. Zero and empty
 * columns are omitted, and strings are truncated to 20 bytes. version_1.py checks the output.
 */
#include "examples/check.h"

#include <inttypes.h>
#include <sampletrie/reader.h>

static void print_string(const char *column, const char *text)
{
    if (*text)
        printf(" %s=%.20s", column, text);
}

static void print_signed(const char *column, int64_t number)
{
    if (number)
        printf(" %s=%" PRId64, column, number);
}

static void print_unsigned(const char *column, uint64_t number)
{
    if (number)
        printf(" %s=%" PRIu64, column, number);
}

/* Prints one column of the `row` in scope. */
#define PRINT(column)                                                                              \
    _Generic(row->column, const char *: print_string, int32_t: print_signed,                       \
             int64_t: print_signed, default: print_unsigned)(#column, row->column)

/* Evaluates the variadic arguments for each `row` of `table` in the `catalog` in scope. */
#define PRINT_TABLE(table, ...)                                                                    \
    for (size_t id = 1; id <= catalog->table.count; id++) {                                        \
        __auto_type row = &catalog->table.rows[id];                                                \
        printf("%s %zu:", #table, id);                                                             \
        __VA_ARGS__;                                                                               \
        putchar('\n');                                                                             \
    }

static void print_context_tables(const struct stz_catalog *catalog)
{
    PRINT_TABLE(sources, PRINT(name), PRINT(clock), PRINT(wall_origin), PRINT(period),
                PRINT(period_type), PRINT(period_unit), PRINT(flags));
    PRINT_TABLE(notes, PRINT(source), PRINT(kind), PRINT(count), PRINT(text));
    PRINT_TABLE(processes, PRINT(source), PRINT(pid), PRINT(architecture), PRINT(word_size),
                PRINT(flags));
    PRINT_TABLE(names, PRINT(kind), PRINT(source), PRINT(process), PRINT(tag_class), PRINT(number),
                PRINT(text), PRINT(time));
    PRINT_TABLE(value_types, PRINT(name), PRINT(unit), PRINT(decimals));
    PRINT_TABLE(labels, PRINT(key), PRINT(text), PRINT(number), PRINT(unit), PRINT(next));
}

static void print_code_tables(const struct stz_catalog *catalog)
{
    PRINT_TABLE(modules, PRINT(path), PRINT(build_id), PRINT(variant));
    PRINT_TABLE(namings, PRINT(module), PRINT(level), PRINT(reason));
    PRINT_TABLE(functions, PRINT(name), PRINT(raw_name), PRINT(file), PRINT(line), PRINT(column),
                PRINT(module), PRINT(flags));
    PRINT_TABLE(codes, PRINT(name), PRINT(raw_name), PRINT(function), PRINT(module), PRINT(offset),
                PRINT(size), PRINT(kind), PRINT(flags));
    PRINT_TABLE(loads, PRINT(kind), PRINT(process), PRINT(module), PRINT(code), PRINT(time),
                PRINT(address), PRINT(size), PRINT(offset));
    PRINT_TABLE(positions, PRINT(caller), PRINT(function), PRINT(file), PRINT(line), PRINT(column),
                PRINT(token_position), PRINT(token));
    PRINT_TABLE(intervals, PRINT(code), PRINT(position), PRINT(offset), PRINT(size));
    PRINT_TABLE(frameless, PRINT(code), PRINT(module), PRINT(offset), PRINT(size),
                PRINT(return_address));
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: list_tables FILE\n", stderr);
        return EXIT_FAILURE;
    }
    struct stz_reader *reader;
    check(stz_reader_open_path(argv[1], NULL, &reader));
    print_context_tables(stz_reader_catalog(reader));
    print_code_tables(stz_reader_catalog(reader));
    stz_reader_destroy(reader);
}
