stz_add_module(convert-speedscope)
