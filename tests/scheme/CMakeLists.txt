if(NOT TARGET weir-scheme)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(case Programs ProgramsUnderStress Collections TailCalls Eval CallSites Coroutines
    Escapes Failures Traces Limits Reading Usage)
  add_test(NAME Scheme.${case} COMMAND ${Python3_EXECUTABLE}
    ${CMAKE_CURRENT_SOURCE_DIR}/scheme_test.py ${case}
    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:weir-scheme>)
  set_tests_properties(Scheme.${case} PROPERTIES LABELS scheme TIMEOUT 600)
endforeach()
