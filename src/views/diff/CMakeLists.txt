memprof_module(diff USES c2c)
