/* Finds the bytes of units and strings, and requests them from the pager of their file. */
#include "native/dwarf/dwarf_paging.h"

#include "native/demangle.h"
#include "native/dwarf/dwarf_file.h"

#include <dwarf.h>

/* Covers the header of any unit, and almost always its root DIE. */
enum { UNIT_PREFIX_SIZE = 256 };

enum { MAX_SKELETON_SIZE = 8192 };

struct stz_pager *stz_dwarf_get_pager(Dwarf *dwarf)
{
    return dwarf ? stz_elf_get_pager(dwarf_getelf(dwarf)) : NULL;
}

void stz_dwarf_load_unit_headers(Dwarf *dwarf)
{
    struct stz_pager *pager = stz_dwarf_get_pager(dwarf);
    if (!pager)
        return;
    struct stz_cursor section = stz_dwarf_find_section_bytes(dwarf, "debug_info");
    for (Dwarf_Off offset = 0; offset < section.size;) {
        stz_pager_load_bytes(pager, section.bytes + offset, UNIT_PREFIX_SIZE);
        Dwarf_Off end;
        if (dwarf_nextcu(dwarf, offset, &end, NULL, NULL, NULL, NULL) != 0)
            return;
        /* libdw recognizes a DWARF 4 skeleton by its attributes, and caches the result. */
        if (end - offset <= MAX_SKELETON_SIZE)
            stz_pager_load_bytes(pager, section.bytes + offset, end - offset);
        offset = end;
    }
}

/* If the attributes continued into unloaded pages, a zero would follow them instead of a child. */
void stz_dwarf_load_root(Dwarf_Die *root)
{
    Dwarf_Die child;
    if (root->addr && stz_dwarf_get_pager(dwarf_cu_getdwarf(root->cu)) &&
        (dwarf_child(root, &child) != 0 || dwarf_cuoffset(&child) >= UNIT_PREFIX_SIZE))
        stz_dwarf_load_unit(root);
}

void stz_dwarf_load_unit(Dwarf_Die *die)
{
    Dwarf *dwarf = die->addr ? dwarf_cu_getdwarf(die->cu) : NULL;
    struct stz_pager *pager = stz_dwarf_get_pager(dwarf);
    if (!pager)
        return;
    Dwarf_Half version = 0;
    uint8_t type = 0;
    dwarf_cu_info(die->cu, &version, &type, NULL, NULL, NULL, NULL, NULL);
    if (version == 4 && type == DW_UT_type) /* in .debug_types, which is never deferred */
        return;
    Dwarf_Off offset_in_unit = dwarf_cuoffset(die), start = dwarf_dieoffset(die) - offset_in_unit;
    Dwarf_Off end;
    if (dwarf_nextcu(dwarf, start, &end, NULL, NULL, NULL, NULL) == 0)
        stz_pager_load_bytes(pager, (const char *)die->addr - offset_in_unit, end - start);
}

const char *stz_dwarf_load_string(Dwarf_Attribute *attribute)
{
    const char *string = dwarf_formstring(attribute);
    if (!string)
        return "";
    Dwarf *dwarf = dwarf_cu_getdwarf(attribute->cu);
    bool is_in_supplement =
        attribute->form == DW_FORM_GNU_strp_alt || attribute->form == DW_FORM_strp_sup;
    stz_pager_load_string(stz_dwarf_get_pager(is_in_supplement ? dwarf_getalt(dwarf) : dwarf),
                          string);
    return stz_name_validate_length(string);
}
