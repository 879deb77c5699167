if(NOT TARGET weir::testing)
  return()
endif()

weir_add_test(emit
  SOURCES constants_test.cpp edges_test.cpp interpreter_test.cpp listings_test.cpp
          registers_test.cpp vector_state_test.cpp
  LIBRARIES weir::testing)
target_compile_definitions(emit_test PRIVATE
  WEIR_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden" WEIR_SANITIZE="${WEIR_SANITIZE}")
