stz_add_module(convert-pprof-legacy)
