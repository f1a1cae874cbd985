stz_add_module(convert-jfr)
