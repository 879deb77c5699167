if(NOT TARGET weir_llvm OR NOT TARGET weir::testing)
  return()
endif()

weir_add_test(llvm
  SOURCES calls_test.cpp front_ends_test.cpp numbers_test.cpp random_control.cpp random_program.cpp
    random_statements.cpp random_test.cpp recipes_test.cpp refusals_test.cpp relocation_test.cpp
    shape_test.cpp stub_text.cpp text_module.cpp traps_test.cpp
  LIBRARIES weir_test_jit weir::testing)
