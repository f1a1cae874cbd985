stz_add_module(convert-firefox)
