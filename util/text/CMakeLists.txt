stz_add_module(util-text PkgConfig::pcre2)
