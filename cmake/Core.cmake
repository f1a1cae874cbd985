# libsampletrie, static and shared: the format, the writer, the reader and the analysis.
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)

stz_collect_objects(core_objects util format writer writer/buffer reader analysis analysis/query
                    analysis/symbols analysis/scan analysis/aggregate analysis/reports analysis/diff)

add_library(sampletrie STATIC ${core_objects})
target_link_libraries(sampletrie PUBLIC PkgConfig::zstd PkgConfig::protobuf_c Threads::Threads m)
target_include_directories(sampletrie SYSTEM INTERFACE $<BUILD_INTERFACE:${STZ_GENERATED_DIR}>)
stz_publish_library(sampletrie static)
add_library(sampletrie::static ALIAS sampletrie)

add_library(sampletrie-shared SHARED ${core_objects})
target_link_libraries(sampletrie-shared PRIVATE
                      PkgConfig::zstd PkgConfig::protobuf_c Threads::Threads m)
set_target_properties(sampletrie-shared PROPERTIES OUTPUT_NAME sampletrie)
stz_publish_library(sampletrie-shared sampletrie)
add_library(sampletrie::sampletrie ALIAS sampletrie-shared)
