memprof_module(host USES abi)
