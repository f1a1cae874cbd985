stz_add_module(analysis stz-format)
