stz_add_module(convert-otlp)
