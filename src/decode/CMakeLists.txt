memprof_module(decode
  SOURCES
    arm64/effect.cpp
    arm64/flow.cpp
    arm64/instruction.cpp
    arm64/load_store.cpp
    instruction.cpp
    result_flow.cpp
    spe/data_source.cpp
    spe/decoder.cpp
    spe/metadata.cpp
    spe/packet.cpp
    timer/access_finder.cpp
    timer/offset_table.cpp
    timer/same_object.cpp
    write_back.cpp
    x86/effect.cpp
    x86/flow.cpp
    x86/instruction.cpp
  USES abi
  LIBRARIES Zydis::Zydis tsl::robin_map)
target_include_directories(memprof_decode PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
