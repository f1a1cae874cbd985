stz_add_module(analysis-symbols stz-format)
