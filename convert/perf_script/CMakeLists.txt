stz_add_module(convert-perf-script)
