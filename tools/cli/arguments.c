/* Runs getopt_long twice: for the options before the command's name, then for the command's. */
#include "tools/cli/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <sys/stat.h>

/* getopt_long returns a short option's character, or a long option's index plus this. */
enum { LONG_OPTION_BASE = UCHAR_MAX + 1 };

/* A command's options in the form that getopt_long takes. */
struct getopt_tables {
    STZ_VECTOR(char) short_options;
    STZ_VECTOR(struct option) long_options;
};

static struct stz_error *build_getopt_tables(const struct stz_command *command,
                                             struct stz_pool *pool, struct getopt_tables *tables)
{
    /* "+" stops parsing at the first operand, and ":" suppresses getopt's own messages. */
    if (!command || command->flags & STZ_COMMAND_RUNS_PROGRAM)
        STZ_TRY(STZ_PUSH(pool, &tables->short_options, '+'));
    STZ_TRY(STZ_PUSH(pool, &tables->short_options, ':'));
    const struct stz_option *option;
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++) {
        int has_arg = option->kind == STZ_OPTION_FLAG ? no_argument
                      : option->implied_argument      ? optional_argument
                                                      : required_argument;
        struct option long_option = {option->name, has_arg, NULL, LONG_OPTION_BASE + (int)i};
        STZ_TRY(STZ_PUSH(pool, &tables->long_options, long_option));
        /* The value of `has_arg` is also the number of colons after a short option. */
        const char short_option[] = {option->short_name, ':', ':'};
        if (option->short_name)
            STZ_TRY(STZ_APPEND(pool, &tables->short_options, short_option, 1 + (size_t)has_arg));
    }
    STZ_TRY(STZ_PUSH(pool, &tables->short_options, '\0'));
    return STZ_PUSH(pool, &tables->long_options, (struct option){0});
}

/* Returns the option of `command` that getopt_long identifies by `code`, or NULL. */
static const struct stz_option *find_option_by_code(const struct stz_command *command, int code)
{
    if (code >= LONG_OPTION_BASE)
        return stz_command_get_option(command, (size_t)(code - LONG_OPTION_BASE));
    const struct stz_option *option;
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++)
        if (code && option->short_name == code)
            break;
    return option;
}

/* Describes why getopt_long rejected `argument`, using `optopt`. */
static struct stz_error *create_option_error(const struct stz_command *command,
                                             const char *argument)
{
    const struct stz_option *option = find_option_by_code(command, optopt);
    if (option && option->argument_name)
        return stz_error_create(STZ_ERROR_ARGUMENT, "--%s requires an argument: %s", option->name,
                                option->argument_name);
    if (option)
        return stz_error_create(STZ_ERROR_ARGUMENT, "--%s takes no argument", option->name);
    if (optopt)
        return stz_error_create(STZ_ERROR_ARGUMENT, "unknown option -%c", optopt);
    /* The value is omitted, since it can be a secret such as the URL of --vm-service. */
    return stz_error_create(STZ_ERROR_ARGUMENT, "unknown option %.*s", (int)strcspn(argument, "="),
                            argument);
}

/* Without this check, a mistyped path would behave like an empty directory. */
static struct stz_error *check_directory(const struct stz_option *option, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return stz_error_from_errno("--%s %s", option->name, path);
    if (!S_ISDIR(status.st_mode))
        return stz_error_create(STZ_ERROR_IO, "--%s %s: not a directory", option->name, path);
    return NULL;
}

/* `argv[0]` is the name of the program or of the command. */
static struct stz_error *parse_options(struct stz_invocation *invocation, int argc, char **argv)
{
    struct getopt_tables tables = {0};
    STZ_TRY(build_getopt_tables(invocation->command, &invocation->pool, &tables));
    optind = 0; /* reinitializes getopt */
    for (int code; (code = getopt_long(argc, argv, tables.short_options.items,
                                       tables.long_options.items, NULL)) != -1;) {
        const struct stz_option *option = find_option_by_code(invocation->command, code);
        if (!option)
            return create_option_error(invocation->command, argv[optind - 1]);
        STZ_TRY(stz_option_values_add(&invocation->options, option, optarg));
        if (option->kind == STZ_OPTION_DIRECTORY)
            STZ_TRY(check_directory(option, optarg));
    }
    invocation->operands = argv + optind;
    invocation->operand_count = (size_t)(argc - optind);
    return NULL;
}

struct stz_error *stz_invocation_parse_arguments(struct stz_invocation *invocation, int argc,
                                                 char **argv)
{
    STZ_TRY(parse_options(invocation, argc, argv));
    if (!invocation->operand_count)
        return invocation->options.list.count
                   ? NULL
                   : stz_error_create(STZ_ERROR_ARGUMENT,
                                      "missing command, such as top, tree or import");
    STZ_TRY(stz_command_find_by_name(invocation->operands[0], &invocation->command));
    STZ_TRY(parse_options(invocation, (int)invocation->operand_count, invocation->operands));
    if (invocation->operand_count < invocation->command->min_operand_count &&
        !stz_option_values_contains(&invocation->options, &stz_cli_option_help))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "missing operand: got %zu, expected at least %zu",
                                invocation->operand_count, invocation->command->min_operand_count);
    return NULL;
}
