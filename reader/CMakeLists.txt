stz_add_module(reader stz-format)
