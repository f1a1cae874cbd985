stz_add_module(convert-folded)
