memprof_tests(decode
  SOURCES
    arm64_flow_test.cpp
    arm64_instruction_test.cpp
    arm64_oracle_test.cpp
    effect_test.cpp
    fake_image.cpp
    page_fault_test.cpp
    result_flow_test.cpp
    same_object_test.cpp
    spe_data_source_test.cpp
    spe_decoder_test.cpp
    spe_metadata_test.cpp
    spe_vectors_test.cpp
    write_back_test.cpp
    x86_flow_test.cpp
    x86_instruction_test.cpp
  LIBRARIES memprof_decode PkgConfig::capstone)
