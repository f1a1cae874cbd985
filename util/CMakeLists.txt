stz_add_module(util PkgConfig::protobuf_c)
set_source_files_properties(version.c PROPERTIES
                            COMPILE_DEFINITIONS STZ_VERSION="${PROJECT_VERSION}")
