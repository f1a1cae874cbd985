stz_add_module(convert-pprof PkgConfig::pcre2)
