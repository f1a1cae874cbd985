stz_add_module(analysis-aggregate stz-format)
