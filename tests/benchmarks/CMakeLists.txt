add_executable(make_recording make_recording.cpp)
target_link_libraries(make_recording PRIVATE test_support memprof_symbols)
target_compile_options(make_recording PRIVATE -O2)

add_executable(ordered_map ordered_map.cpp)
target_compile_options(ordered_map PRIVATE -O2)

add_executable(allocating allocating.cpp)
target_compile_options(allocating PRIVATE -O2 -g)
