stz_add_module(analysis-scan stz-format)
