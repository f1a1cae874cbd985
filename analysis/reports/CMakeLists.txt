stz_add_module(analysis-reports stz-format)
