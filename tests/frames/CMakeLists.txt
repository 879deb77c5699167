weir_add_test(frames
  SOURCES access_test.cpp ambiguous_test.cpp
    code_test.cpp compiler_listing_test.cpp compiler_programs_test.cpp compiler_test.cpp
    fixture.cpp misuse_test.cpp subtype_test.cpp unwind_test.cpp walk_test.cpp
  LIBRARIES weir::asmjit weir::heap weir::testing weir_failing_new weir_host_emitter
    Threads::Threads)
