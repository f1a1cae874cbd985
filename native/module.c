/* Initializes and frees a module's components in dependency order. */
#include "native/module.h"

void stz_native_module_init(struct stz_native_module *module, struct stz_module_files *files,
                            const struct stz_debug_file_locator *locator)
{
    *module = (struct stz_native_module){0};
    STZ_SWAP(module->files, *files);
    stz_module_symbols_init(&module->symbols, &module->files, locator);
}

void stz_native_module_deinit(struct stz_native_module *module)
{
    stz_module_unwind_info_deinit(&module->unwind_info);
    stz_module_symbols_deinit(&module->symbols);
    stz_module_files_deinit(&module->files);
}

struct stz_error *stz_native_module_locate_files(struct stz_native_module *module,
                                                 struct stz_debug_file_locator *locator)
{
    if (module->is_located)
        return NULL;
    module->is_located = true;
    STZ_TRY(stz_module_files_open_all(&module->files, locator));
    stz_module_unwind_info_init(&module->unwind_info, &module->files, &module->symbols);
    return NULL;
}
