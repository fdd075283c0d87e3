memprof_module(advice USES c2c)
