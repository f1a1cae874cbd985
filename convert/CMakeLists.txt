stz_add_module(convert PkgConfig::native)
