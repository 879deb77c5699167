weir_add_test(workloads
  SOURCES command_test.cpp costs_test.cpp latency_test.cpp plain.cpp workloads_test.cpp
  LIBRARIES weir_costs weir_workloads nlohmann_json::nlohmann_json)
add_dependencies(workloads_test weir)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(workloads_test PRIVATE "WEIR_COMMAND=\"${emulator} '$<TARGET_FILE:weir>'\"")

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME BenchHarness
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/harness_test.py)
  set_tests_properties(BenchHarness PROPERTIES
    LABELS workloads ENVIRONMENT PYTHONPATH=${weir_SOURCE_DIR}/bench)
endif()
