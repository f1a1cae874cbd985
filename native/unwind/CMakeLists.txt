stz_add_module(native-unwind PkgConfig::native)
