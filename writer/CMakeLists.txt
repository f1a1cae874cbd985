stz_add_module(writer stz-format)
