memprof_module(caveats USES query)
