stz_add_module(writer-buffer stz-format)
