if(NOT TARGET weir::testing OR NOT WEIR_HAVE_Z3)
  return()
endif()

weir_add_test(prove
  SOURCES allocation_test.cpp calls_test.cpp faults_test.cpp recipes_test.cpp reloads_test.cpp
    sharing_test.cpp terms_test.cpp verdicts_test.cpp
  LIBRARIES weir::testing weir::asmjit)
target_compile_definitions(prove_test PRIVATE WEIR_FIXTURES="${weir_SOURCE_DIR}/tests/config/fixtures")
