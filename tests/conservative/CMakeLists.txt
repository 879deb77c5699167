weir_add_test(conservative SOURCES from_boehm_test.cpp LIBRARIES weir::heap)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME FromBoehm.Page
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check_excerpts.py
      ${weir_SOURCE_DIR}/docs/from-boehm.md ${CMAKE_CURRENT_SOURCE_DIR}/from_boehm_test.cpp)
  set_tests_properties(FromBoehm.Page PROPERTIES LABELS conservative)
endif()

include(classic.cmake)
