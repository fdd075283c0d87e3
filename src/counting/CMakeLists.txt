memprof_module(counting USES backend table)
