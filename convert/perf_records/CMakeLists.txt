stz_add_module(convert-perf-records PkgConfig::native PkgConfig::zstd)
