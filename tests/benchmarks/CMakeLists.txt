add_executable(make_recording make_recording.cpp)
target_link_libraries(make_recording PRIVATE test_support memprof_symbols)
target_compile_options(make_recording PRIVATE -O2)

add_executable(ordered_map ordered_map.cpp)
target_compile_options(ordered_map PRIVATE -O2)

add_executable(allocating allocating.cpp)
target_compile_options(allocating PRIVATE -O2 -g)

# The benchmark builds these itself. The target lets clang-tidy see them.
file(GLOB_RECURSE advice_programs CONFIGURE_DEPENDS advice_programs/*.c advice_programs/*.cpp)
add_library(advice_programs OBJECT EXCLUDE_FROM_ALL ${advice_programs})
set_target_properties(advice_programs PROPERTIES UNITY_BUILD OFF)
