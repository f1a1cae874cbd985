stz_add_module(convert-v8)
