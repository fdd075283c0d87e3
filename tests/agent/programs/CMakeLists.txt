# Their code must not depend on the build type, nor carry a sanitizer, which the agent declines.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(language IN ITEMS C CXX)
  set(CMAKE_${language}_FLAGS "")
  set(CMAKE_${language}_FLAGS_${build_type} "")
endforeach()
set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-O2 -Wall -Wextra -fno-omit-frame-pointer)

add_executable(habits
  fault_habits.c
  habits.c
  mapping_habits.c
  memory_habits.c
  process_habits.c
  signal_habits.c
  thread_habits.c)
target_compile_definitions(habits PRIVATE _GNU_SOURCE)
target_compile_options(habits PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
# Lazy binding needs more stack than some of its threads have.
target_link_options(habits PRIVATE LINKER:-z,now)
target_link_libraries(habits PRIVATE Threads::Threads ${CMAKE_DL_LIBS} rt)

add_executable(counts_in_map counts_in_map.cpp)
add_dependencies(habits counts_in_map)
foreach(name IN ITEMS first second)
  add_library(${name}_plugin MODULE plugin.c)
  target_compile_definitions(${name}_plugin PRIVATE PLUGIN_NAME="${name}")
  add_dependencies(habits ${name}_plugin)
endforeach()
