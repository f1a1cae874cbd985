/* Detects which call frame information a module has, and opens its .eh_frame. */
#include "native/module_unwind_info.h"

void stz_module_unwind_info_init(struct stz_module_unwind_info *unwind_info,
                                 const struct stz_module_files *files,
                                 struct stz_module_symbols *symbols)
{
    const struct stz_elf_file *binary = &files->located.binary;
    const struct stz_elf_file *dwarf_file = stz_located_files_get_dwarf_file(&files->located);
    bool is_go = stz_elf_has_section(binary, ".go.buildinfo");
    bool has_debug_frame = stz_elf_has_section(dwarf_file, ".debug_frame") ||
                           stz_elf_has_section(dwarf_file, ".zdebug_frame");
    bool needs_symbols = is_go || has_debug_frame || binary->header.e_machine == EM_ARM;
    *unwind_info = (struct stz_module_unwind_info){
        .files = files,
        .eh_frame = binary->elf ? dwarf_getcfi_elf(binary->elf) : NULL,
        .has_debug_frame = has_debug_frame,
        .is_go = is_go,
        .symbols = needs_symbols ? symbols : NULL,
    };
}

void stz_module_unwind_info_deinit(struct stz_module_unwind_info *unwind_info)
{
    dwarf_cfi_end(unwind_info->eh_frame);
}
