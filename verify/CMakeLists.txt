# The differential checker, as weir::testing. Each folder includes only those listed before it.
weir_add_library(testing
  sandbox/arena.cpp sandbox/containment.cpp sandbox/machine.cpp sandbox/sandbox.cpp
  generate/case.cpp generate/random_case.cpp generate/random_config.cpp generate/random_specimen.cpp
  report/describe_case.cpp report/describe_specimen.cpp report/listing.cpp
  run/exits.cpp run/forms.cpp run/mock_runtime.cpp run/oracle.cpp run/ordering.cpp run/runner.cpp
  run/set_up.cpp run/specimen.cpp
  mutants/equivalence.cpp mutants/mutants.cpp mutants/mutation.cpp
  checker.cpp verify.cpp)
target_include_directories(weir_testing SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
target_link_libraries(weir_testing PUBLIC weir::emit PRIVATE weir::asmjit ${CAPSTONE_LIBRARY})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(weir_testing PRIVATE sandbox/harness_a64.cpp)
else()
  target_sources(weir_testing PRIVATE sandbox/harness_x64.cpp)
endif()

if(TARGET weir::xbyak)
  target_compile_definitions(weir_testing PRIVATE WEIR_TESTING_HAS_XBYAK)
  target_link_libraries(weir_testing PRIVATE weir::xbyak)
endif()

add_subdirectory(proofs)
