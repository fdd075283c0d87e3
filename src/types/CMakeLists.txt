memprof_module(types USES decode symbols LIBRARIES PkgConfig::elfutils)
