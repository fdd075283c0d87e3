memprof_module(perfdata USES abi LIBRARIES PkgConfig::zstd)
