memprof_module(base LIBRARIES Threads::Threads utf8cpp)
