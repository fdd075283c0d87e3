memprof_module(c2c USES caveats)
