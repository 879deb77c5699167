weir_add_test(objects LONG_LOOPS
  SOURCES encodings_test.cpp handles_test.cpp mutator_for_test.cpp shortening_test.cpp
    tails_test.cpp
  LIBRARIES heap_test_support Threads::Threads)

# Another version counts in its own way.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\."
   AND NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME Inlining.CommonOperationsMakeNoCall
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -Winline -Werror -I${weir_SOURCE_DIR}/include
      -S -o /dev/null ${CMAKE_CURRENT_SOURCE_DIR}/inlining.cpp)
  set_tests_properties(Inlining.CommonOperationsMakeNoCall PROPERTIES LABELS objects TIMEOUT 300)
endif()
