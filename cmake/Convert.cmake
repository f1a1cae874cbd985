# libsampletrie-convert, static and shared: the importers, the exporters and native symbolization.
pkg_check_modules(native REQUIRED IMPORTED_TARGET GLOBAL libdw libelf liblzma libdeflate)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(yajl REQUIRED IMPORTED_TARGET GLOBAL yajl)
# ISA-L is three times as fast as zlib. libdeflate cannot decompress a stream or a truncated file.
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(UNISTRING_LIBRARY unistring REQUIRED)

# Every directory of convert/ that has a CMakeLists.txt is a module, so a new format needs no edit
# here.
file(GLOB converter_directories CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     convert/*/CMakeLists.txt)
list(TRANSFORM converter_directories REPLACE "/CMakeLists.txt" "")
stz_collect_objects(convert_objects util/text native native/elf native/dwarf native/unwind convert
                    ${converter_directories})

add_library(sampletrie-convert STATIC ${convert_objects})
# glibc's base64 decoder is in libresolv.
target_link_libraries(sampletrie-convert PUBLIC sampletrie PkgConfig::native PkgConfig::pcre2
                      PkgConfig::yajl PkgConfig::isal ${IBERTY_LIBRARY} ${UNISTRING_LIBRARY} resolv)

# The shared library calls the shared core. The static core, later on the link line, supplies only
# the hidden symbols of util/.
set(version_script ${PROJECT_SOURCE_DIR}/convert/exports.map)
add_library(sampletrie-convert-shared SHARED ${convert_objects})
target_link_libraries(sampletrie-convert-shared PUBLIC sampletrie-shared PRIVATE sampletrie-convert)
target_link_options(sampletrie-convert-shared PRIVATE LINKER:--version-script=${version_script})
set_target_properties(sampletrie-convert-shared PROPERTIES OUTPUT_NAME sampletrie-convert
                      LINK_DEPENDS ${version_script})
stz_publish_library(sampletrie-convert-shared convert)
add_library(sampletrie::convert ALIAS sampletrie-convert-shared)
