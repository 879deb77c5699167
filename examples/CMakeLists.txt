# The example NAME/NAME.EXTENSION, if its libraries were built.
function(weir_add_example name extension)
  foreach(library IN LISTS ARGN)
    if(NOT TARGET ${library})
      return()
    endif()
  endforeach()
  add_executable(${name} ${name}/${name}.${extension})
  weir_target_defaults(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

weir_add_example(hello_asmjit cpp weir::heap weir::asmjit)
weir_add_example(hello_xbyak cpp weir::heap weir::xbyak)
weir_add_example(hello_c c weir::c)
weir_add_example(hello_llvm cpp weir::llvm)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  weir_add_example(tutorial cpp weir::heap weir::asmjit)
endif()

if(WEIR_BUILD_TESTS)
  foreach(hello hello_asmjit hello_xbyak hello_c hello_llvm)
    if(TARGET ${hello})
      add_test(NAME ${hello} COMMAND ${hello})
      set_tests_properties(${hello} PROPERTIES LABELS examples
        PASS_REGULAR_EXPRESSION "^sum 500000500000, after [1-9][0-9]* young collections\n$")
    endif()
  endforeach()
  if(TARGET tutorial)
    add_test(NAME tutorial.page COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/tutorial/check_page.py
      ${weir_SOURCE_DIR}/docs/tutorial.md ${CMAKE_CURRENT_SOURCE_DIR}/tutorial/tutorial.cpp
      $<TARGET_FILE:tutorial>)
    add_test(NAME tutorial.stress COMMAND tutorial --stress)
    set_tests_properties(tutorial.stress PROPERTIES PASS_REGULAR_EXPRESSION "joined: 79 nodes\n$")
    set_tests_properties(tutorial.page tutorial.stress PROPERTIES LABELS examples)
  endif()
endif()

# The JVM that runs this example is an x86-64 one, which no sanitizer can see into.
if(TARGET weir::asmjit AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT WEIR_SANITIZE)
  add_subdirectory(hotspot)
endif()

if(TARGET weir::asmjit)
  add_subdirectory(scheme)
endif()
