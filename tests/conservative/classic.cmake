# Where a local lives is the compiler's choice, so the classic programs are built by two compilers
# at two levels. Each build is a program of its own, since a linker keeps one copy of an inline
# function: the first. `classic_tests` makes them all.
add_custom_target(classic_tests)
set(classic ${weir_SOURCE_DIR}/bench/classic)

add_library(classic_cases STATIC classic_test.cpp ${classic}/precise.cpp ${classic}/types.cpp)
weir_target_defaults(classic_cases)
target_compile_options(classic_cases PRIVATE -O0)
target_link_libraries(classic_cases PUBLIC weir::heap GTest::gtest_main)

# `programs` is conservative.cpp, or its object file.
function(weir_add_classic_test build programs)
  add_executable(classic_${build}_test ${programs})
  weir_target_defaults(classic_${build}_test)
  set_target_properties(classic_${build}_test PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(classic_${build}_test PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,classic_cases>)
  add_dependencies(classic_tests classic_${build}_test)
  weir_add_test_cases(classic_${build}_test conservative ${build}.)
  if(WEIR_SANITIZE MATCHES address)
    # AddressSanitizer then keeps locals off the stack.
    add_test(NAME ${build}.Classic.OnFakeStacks
      COMMAND classic_${build}_test --gtest_filter=*UnderStress*:*Park*)
    set_tests_properties(${build}.Classic.OnFakeStacks PROPERTIES LABELS conservative TIMEOUT 600
      ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)
  endif()
endfunction()

set(other_flags -std=c++20 -fPIE -I${weir_SOURCE_DIR} -I${weir_SOURCE_DIR}/include)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND NOT CMAKE_CROSSCOMPILING)
  set(other gnu)
  set(other_compiler g++)
else()
  set(other clang19)
  set(other_compiler clang++-19)
endif()
find_program(WEIR_OTHER_COMPILER NAMES ${other_compiler})
if(CMAKE_CROSSCOMPILING)
  list(APPEND other_flags --target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
endif()
if(WEIR_SANITIZE MATCHES address)
  list(APPEND other_flags -fsanitize=address)
endif()

foreach(level O0 O2)
  string(TOLOWER ${CMAKE_CXX_COMPILER_ID}_${level} build)
  weir_add_classic_test(${build} ${classic}/conservative.cpp)
  target_compile_options(classic_${build}_test PRIVATE -${level})

  string(TOLOWER ${other}_${level} build)
  if(WEIR_OTHER_COMPILER)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${build}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${WEIR_OTHER_COMPILER} ${other_flags} -${level}
        -MD -MF ${object}.d -c ${classic}/conservative.cpp -o ${object}
      DEPENDS ${classic}/conservative.cpp DEPFILE ${object}.d VERBATIM)
    weir_add_classic_test(${build} ${object})
  else()
    add_test(NAME ${build}.Classic
      COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${other_compiler} is not installed")
    set_tests_properties(${build}.Classic PROPERTIES
      LABELS conservative SKIP_REGULAR_EXPRESSION skipped)
  endif()
endforeach()
