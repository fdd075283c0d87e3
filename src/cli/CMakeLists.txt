memprof_module(cli
  SOURCES
    analysis_options.cpp
    arguments.cpp
    commands.cpp
    commands/c2c_command.cpp
    commands/diff_command.cpp
    commands/doctor_command.cpp
    commands/list_events_command.cpp
    commands/report_command.cpp
    commands/report_exports.cpp
    commands/script_command.cpp
    commands/stat_command.cpp
    context.cpp
    described_machine.cpp
    open_recording.cpp
    option_values.cpp
    output.cpp
    progress_line.cpp
    record/record_command.cpp
    record/record_options.cpp
    record/record_summary.cpp
    run_memprof.cpp
    table_folders.cpp
  USES
    backend
    capture
    counting
    diff
    host
    render
    views
  LIBRARIES CLI11::CLI11)
target_compile_definitions(memprof_cli PRIVATE MEMPROF_VERSION="${PROJECT_VERSION}")

add_executable(memprof main.cpp)
target_link_libraries(memprof PRIVATE memprof_cli memprof_warnings)
# The build tree has an installed tree's bin and lib, so that the agent is found in the same way.
set_target_properties(memprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK bin/memprof ${PROJECT_BINARY_DIR}/memprof SYMBOLIC)
install(TARGETS memprof)

# It is written by a program that must run during the build.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_subdirectory(manual)
endif()
