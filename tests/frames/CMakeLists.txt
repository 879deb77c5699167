weir_add_test(frames
  SOURCES access_test.cpp
    code_test.cpp compiler_listing_test.cpp compiler_programs_test.cpp compiler_test.cpp
    fixture.cpp misuse_test.cpp subtype_test.cpp unwind_test.cpp walk_test.cpp
  LIBRARIES weir::asmjit weir::heap weir::testing Threads::Threads)
if(TARGET weir::xbyak)
  target_link_libraries(frames_test PRIVATE weir::xbyak)
  target_compile_definitions(frames_test PRIVATE WEIR_TEST_XBYAK)
endif()
