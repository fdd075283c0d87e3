memprof_module(table USES base)
