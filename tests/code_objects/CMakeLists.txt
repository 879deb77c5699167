weir_add_test(code_objects
  SOURCES cost_test.cpp dump_test.cpp lifetime_test.cpp misuse_test.cpp threads_test.cpp
    watch_list_test.cpp weak_constant_test.cpp ../frames/fixture.cpp
  LIBRARIES weir::asmjit weir::heap weir_dump_reader weir_failing_new weir_host_emitter
    Threads::Threads)
target_compile_definitions(code_objects_test PRIVATE
  WEIR_DUMP_FIXTURES="${PROJECT_SOURCE_DIR}/tests/dump/fixtures")
