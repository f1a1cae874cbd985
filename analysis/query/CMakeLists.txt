stz_add_module(analysis-query stz-format)
