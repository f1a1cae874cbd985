stz_add_module(convert-io PkgConfig::isal PkgConfig::zstd)
