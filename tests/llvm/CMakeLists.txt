if(NOT TARGET weir_llvm)
  return()
endif()

weir_add_test(llvm
  SOURCES random_control.cpp random_program.cpp random_statements.cpp random_test.cpp
  LIBRARIES weir_test_jit)
