stz_add_module(convert-stack-dump)
