memprof_module(timeline USES abi)
