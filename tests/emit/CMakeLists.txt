if(NOT TARGET weir::testing)
  return()
endif()

weir_add_test(emit
  SOURCES constants_test.cpp edges_test.cpp interpreter_test.cpp listings_test.cpp
          registers_test.cpp vector_state_test.cpp weak_recipes_test.cpp
  LIBRARIES weir::testing)
target_compile_definitions(emit_test PRIVATE
  WEIR_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden" WEIR_SANITIZE="${WEIR_SANITIZE}")

if(NOT TARGET weir::xbyak)
  return()
endif()

function(add_xbyak_object name source)
  add_library(${name} OBJECT ${source})
  weir_target_defaults(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PUBLIC weir::emit xbyak::xbyak GTest::gmock GTest::gtest_main)
endfunction()
add_xbyak_object(xbyak_throwing_caller xbyak_errors_test.cpp)
add_xbyak_object(xbyak_silent_caller xbyak_errors_test.cpp XBYAK_NO_EXCEPTION)
add_xbyak_object(xbyak_silent_adapter ${weir_SOURCE_DIR}/jit/xbyak/encoder.cpp XBYAK_NO_EXCEPTION)
target_sources(xbyak_silent_adapter PRIVATE ${weir_SOURCE_DIR}/jit/xbyak/owning_emitter.cpp)

# The name says who has XBYAK_NO_EXCEPTION.
function(add_xbyak_test name caller adapter)
  add_executable(xbyak_${name}_test)
  target_link_libraries(xbyak_${name}_test PRIVATE ${caller} ${adapter})
  add_test(NAME XbyakErrors.${name} COMMAND xbyak_${name}_test)
  set_tests_properties(XbyakErrors.${name} PROPERTIES LABELS emit)
endfunction()
add_xbyak_test(neither xbyak_throwing_caller weir::xbyak)
add_xbyak_test(caller xbyak_silent_caller weir::xbyak)
add_xbyak_test(adapter xbyak_throwing_caller xbyak_silent_adapter)
add_xbyak_test(both xbyak_silent_caller xbyak_silent_adapter)
