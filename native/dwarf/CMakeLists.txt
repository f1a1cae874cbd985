stz_add_module(native-dwarf PkgConfig::native)
