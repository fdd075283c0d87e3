memprof_module(channel USES abi freestanding host LIBRARIES Threads::Threads)
