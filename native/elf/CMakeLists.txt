stz_add_module(native-elf PkgConfig::native)
