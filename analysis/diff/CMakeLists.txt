stz_add_module(analysis-diff stz-format)
