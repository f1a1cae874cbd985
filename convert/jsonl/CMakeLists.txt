stz_add_module(convert-jsonl)
