# Runs inside other programs' signal handlers: optimised in every build, and with no runtime.
add_library(memprof_runahead STATIC
  runahead.cpp)
set_target_properties(memprof_runahead PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(memprof_runahead PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-sanitize=all -fno-stack-protector -fno-threadsafe-statics
  -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
target_include_directories(memprof_runahead
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..
  PRIVATE $<TARGET_PROPERTY:Zydis::Zydis,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(memprof_runahead PRIVATE memprof_warnings)
