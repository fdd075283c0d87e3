memprof_module(decode USES abi LIBRARIES Zydis::Zydis tsl::robin_map)
