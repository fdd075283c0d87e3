memprof_module(timeline SOURCES overlay.cpp replay.cpp timeline.cpp USES abi)
