add_library(dump_test_support STATIC random_heap.cpp)
weir_target_defaults(dump_test_support)
target_compile_options(dump_test_support PRIVATE -O0)
target_compile_definitions(dump_test_support PUBLIC
  WEIR_DUMP_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(dump_test_support PUBLIC weir::heap weir_dump_reader)

weir_add_test(dump
  SOURCES ambiguous_test.cpp analysis_test.cpp contents_test.cpp emitted_test.cpp faults_test.cpp
    reader_test.cpp round_trip_test.cpp
  LIBRARIES dump_test_support weir::asmjit nlohmann_json::nlohmann_json)

if(NOT TARGET weir)
  return()
endif()
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_sources(dump_test PRIVATE command_test.cpp)
target_compile_definitions(dump_test PRIVATE WEIR_COMMAND="${emulator} '$<TARGET_FILE:weir>'")
add_dependencies(dump_test weir)

if(NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_executable(dump_sample sample.cpp)
  weir_target_defaults(dump_sample)
  target_compile_options(dump_sample PRIVATE -O0)
  target_link_libraries(dump_sample PRIVATE dump_test_support)

  # Skipped without Node.js, or until `npm ci --ignore-scripts` has run in memlab/.
  add_test(NAME DumpInMemlab.RetainedSizesAreEqual
    COMMAND sh -c "command -v node || exit 77; exec node \"$@\"" sh
      ${CMAKE_CURRENT_SOURCE_DIR}/memlab/check.js $<TARGET_FILE:weir> $<TARGET_FILE:dump_sample>)
  set_tests_properties(DumpInMemlab.RetainedSizesAreEqual PROPERTIES
    LABELS dump SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
