memprof_module(decode
  SOURCES
    access_finder.cpp
    arm64/effect.cpp
    arm64/flow.cpp
    arm64/instruction.cpp
    arm64/load_store.cpp
    chase.cpp
    effect.cpp
    instruction.cpp
    jump_targets.cpp
    memory_operand.cpp
    offset_table.cpp
    page_fault.cpp
    result_flow.cpp
    same_object.cpp
    spe/data_source.cpp
    spe/decoder.cpp
    spe/metadata.cpp
    spe/packet.cpp
    write_back.cpp
    x86/effect.cpp
    x86/flow.cpp
    x86/instruction.cpp
    x86/shapes.cpp
  USES abi
  LIBRARIES Zydis::Zydis tsl::robin_map)
target_include_directories(memprof_decode PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
