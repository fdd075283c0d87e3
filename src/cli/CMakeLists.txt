memprof_module(cli
  EXCEPT "^(main.cpp|manual/)"
  USES backend browser capture counting diff host render views
  LIBRARIES CLI11::CLI11)
target_compile_definitions(memprof_cli PRIVATE MEMPROF_VERSION="${PROJECT_VERSION}")

add_executable(memprof main.cpp)
target_link_libraries(memprof PRIVATE memprof_cli memprof_warnings)
# The build tree has an installed tree's bin and lib, so that the agent is found in the same way.
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK bin/memprof ${PROJECT_BINARY_DIR}/memprof SYMBOLIC)
# Once installed, it still finds libraries that are outside the system's folders.
set_target_properties(memprof PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS memprof)

# It is written by a program that must run during the build.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_subdirectory(manual)
endif()
