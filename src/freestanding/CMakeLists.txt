# Code that allocates nothing and needs no C++ runtime, which the agent and the recorder share. It
# is all in headers, so that the agent compiles it with its own options.
add_library(memprof_freestanding INTERFACE)
target_include_directories(memprof_freestanding INTERFACE ${PROJECT_SOURCE_DIR}/include)
