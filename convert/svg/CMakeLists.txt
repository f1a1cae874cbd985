stz_add_module(convert-svg)
