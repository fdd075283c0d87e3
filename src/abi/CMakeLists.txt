memprof_module(abi USES base)
