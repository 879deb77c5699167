weir_add_library(testing
  arena.cpp asmjit_emitter.cpp case.cpp checker.cpp containment.cpp draw.cpp equivalence.cpp
  exits.cpp listing.cpp machine.cpp mock_runtime.cpp mutants.cpp mutation.cpp oracle.cpp
  ordering.cpp random_config.cpp random_specimen.cpp specimen.cpp stage.cpp trial.cpp verify.cpp
  words.cpp world.cpp)
target_include_directories(weir_testing SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
target_link_libraries(weir_testing PUBLIC weir::emit PRIVATE weir::asmjit ${CAPSTONE_LIBRARY})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(weir_testing PRIVATE harness_a64.cpp)
else()
  target_sources(weir_testing PRIVATE harness_x64.cpp)
endif()

if(TARGET weir::xbyak)
  target_sources(weir_testing PRIVATE xbyak_emitter.cpp)
  target_compile_definitions(weir_testing PRIVATE WEIR_TESTING_HAS_XBYAK)
  target_link_libraries(weir_testing PRIVATE weir::xbyak)
endif()
