stz_add_module(format)
target_link_libraries(stz-format PUBLIC PkgConfig::zstd)
stz_add_proto(stz-format capture.proto)
