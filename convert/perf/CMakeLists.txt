stz_add_module(convert-perf PkgConfig::native PkgConfig::zstd)
