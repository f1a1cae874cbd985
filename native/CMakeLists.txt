stz_add_module(native PkgConfig::native)
