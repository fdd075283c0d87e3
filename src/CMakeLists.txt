add_library(memprof_warnings INTERFACE)
target_compile_options(memprof_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
  -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2
  # Designated initializers leave members at their defaults on purpose.
  -Wno-missing-field-initializers
  # g++ 12 sees an overlapping copy in every "text" + std::string (GCC bug 105329).
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,13>>:-Wno-restrict>
  # clang blames its caller for what std::stable_sort of libstdc++ 12 uses.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  $<$<BOOL:${MEMPROF_WERROR}>:-Werror>)

# fmt's shared library would bring the shared C++ runtime with it.
if(MEMPROF_TARBALL)
  set(fmt_library fmt::fmt-header-only)
else()
  set(fmt_library fmt::fmt)
endif()

# Where the agent is installed. It is at ../lib/memprof from the program, as in the build tree.
cmake_path(SET MEMPROF_LIBRARY_DIR NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/memprof)

# The recorder preloads only an agent that has this text in it. It changes with the version, and with
# any header that the two share, so that no layout can change unnoticed.
set(shared_headers channel freestanding runahead)
list(TRANSFORM shared_headers REPLACE ".+" "${PROJECT_SOURCE_DIR}/include/memprof/\\0/*.h")
file(GLOB shared_headers CONFIGURE_DEPENDS ${shared_headers})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_headers})
set(digest "")
foreach(header IN LISTS shared_headers)
  file(SHA1 ${header} header_digest)
  string(SHA1 digest "${digest}${header_digest}")
endforeach()
set(agent_stamp MEMPROF_AGENT_STAMP="memprof-agent-${PROJECT_VERSION}-${digest}")

# One static library per module, of every .cpp file under its folder but those that match EXCEPT.
# SOURCES adds generated ones. USES names the modules that it builds on.
function(memprof_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "EXCEPT" "SOURCES;USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(module_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${module_EXCEPT})
  endif()
  list(TRANSFORM module_USES PREPEND memprof_)
  add_library(memprof_${name} STATIC ${sources} ${module_SOURCES})
  target_include_directories(memprof_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
  target_link_libraries(memprof_${name}
    PUBLIC ${module_USES} ${fmt_library}
    PRIVATE ${module_LIBRARIES} memprof_warnings)
endfunction()

# In dependency order: a module uses only those before it, and a test holds it to that.
set(MEMPROF_MODULES
  base abi table freestanding unwind runahead host channel pmu backend counting
  perfdata symbols decode types timeline heap
  capture access query caveats views render browser cli
  CACHE INTERNAL "")
foreach(module IN LISTS MEMPROF_MODULES)
  add_subdirectory(${module})
endforeach()
# These do little for each sample, and a lower level builds them in two thirds of the time.
foreach(module IN ITEMS host pmu backend counting caveats advice diff browser cli)
  target_compile_options(memprof_${module} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
add_subdirectory(agent)
add_subdirectory(packaging)
