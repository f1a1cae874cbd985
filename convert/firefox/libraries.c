/* Maps each library at a synthetic address of its own, above those of the stack builder. */
#include "convert/firefox/libraries.h"

#include "native/kallsyms.h"

#include <ctype.h>
#include <inttypes.h>

#define FIRST_LIBRARY_ADDRESS (UINT64_C(1) << 62)
#define LIBRARY_RANGE_SIZE (UINT64_C(1) << 32)

struct stz_error *stz_firefox_libraries_init(struct stz_firefox_libraries *libraries,
                                             struct stz_import_job *job,
                                             const struct stz_firefox_document *document)
{
    libraries->document = document;
    libraries->writer = job->writer;
    STZ_TRY(STZ_NEW(&libraries->pool, libraries->modules, document->libraries.count));
    return stz_symbolizer_create(job->writer, job->options, &libraries->symbolizer);
}

void stz_firefox_libraries_deinit(struct stz_firefox_libraries *libraries)
{
    stz_symbolizer_destroy(libraries->symbolizer);
    stz_pool_deinit(&libraries->pool);
}

/* Returns `code_id` in lowercase, "" if it is not hexadecimal, or NULL when out of memory. */
static const char *convert_to_build_id(struct stz_pool *pool, const char *code_id)
{
    char *build_id = stz_pool_duplicate_string(pool, code_id);
    for (char *digit = build_id; digit && *digit; digit++) {
        if (!isxdigit((unsigned char)*digit))
            return "";
        *digit = (char)tolower((unsigned char)*digit);
    }
    return build_id;
}

struct stz_error *stz_firefox_libraries_intern_module(struct stz_firefox_libraries *libraries,
                                                      size_t index, stz_id *module)
{
    const struct stz_firefox_library *library = &libraries->document->libraries.items[index];
    struct stz_firefox_module *written = &libraries->modules[index];
    if (!written->id) {
        struct stz_module row = {library->path,
                                 convert_to_build_id(&libraries->pool, library->code_id)};
        STZ_TRY(stz_check_allocation(row.build_id));
        written->has_build_id = *row.build_id;
        enum stz_module_origin origin =
            stz_kernel_matches_path(row.path) ? STZ_MODULE_KERNEL : STZ_MODULE_RECORDED;
        STZ_TRY(written->has_build_id
                    ? stz_symbolizer_add_module(libraries->symbolizer, &row, origin, &written->id)
                    : stz_writer_add_module(libraries->writer, &row, &written->id));
    }
    *module = written->id;
    return NULL;
}

/* Interns a function that is named like an unsymbolized address of a module. */
static struct stz_error *intern_unnamed_function(struct stz_stack_builder *builder,
                                                 const char *path, stz_id module,
                                                 uint64_t relative_address, uint64_t *address)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *slash = strrchr(path, '/');
    const char *name = stz_pool_format_string(&scratch, "%s+0x%" PRIx64, slash ? slash + 1 : path,
                                              relative_address);
    STZ_TRY(stz_check_allocation(name));
    return stz_stack_builder_intern_frame(
        builder, &(struct stz_named_frame){.function = {name, .module = module}}, address);
}

struct stz_error *stz_firefox_libraries_intern_address(struct stz_firefox_libraries *libraries,
                                                       struct stz_stack_builder *builder,
                                                       size_t index, uint64_t relative_address,
                                                       uint64_t *address)
{
    struct stz_firefox_module *module = &libraries->modules[index];
    struct stz_module_address location = {.offset = UINT64_MAX};
    STZ_TRY(stz_firefox_libraries_intern_module(libraries, index, &location.module));
    if (module->has_build_id) {
        STZ_TRY(stz_symbolizer_find_image_offset(libraries->symbolizer, module->id,
                                                 relative_address, &location.offset));
        /* Even without an offset, this makes the symbolizer record why it has no symbols. */
        STZ_TRY(STZ_PUSH(&libraries->pool, &libraries->addresses, location));
    }
    if (location.offset >= LIBRARY_RANGE_SIZE)
        return intern_unnamed_function(builder, libraries->document->libraries.items[index].path,
                                       module->id, relative_address, address);
    struct stz_load load = {STZ_LOAD_MODULE, builder->process, module->id,
                            .address = FIRST_LIBRARY_ADDRESS + index * LIBRARY_RANGE_SIZE,
                            .size = LIBRARY_RANGE_SIZE};
    *address = load.address + location.offset;
    if (module->mapped_process == builder->process)
        return NULL;
    module->mapped_process = builder->process;
    return stz_writer_add_load(libraries->writer, &load);
}

struct stz_error *stz_firefox_libraries_write_symbols(struct stz_firefox_libraries *libraries)
{
    return stz_symbolizer_symbolize_addresses(libraries->symbolizer, libraries->addresses.items,
                                              libraries->addresses.count);
}
