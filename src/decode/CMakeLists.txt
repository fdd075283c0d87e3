pkg_check_modules(capstone REQUIRED IMPORTED_TARGET GLOBAL capstone)

memprof_module(decode USES abi freestanding LIBRARIES Zydis::Zydis PkgConfig::capstone tsl::robin_map)
