stz_add_module(convert-dart PkgConfig::native)
stz_add_proto(stz-convert-dart perfetto.proto)
