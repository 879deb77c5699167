# One test program a folder.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# What the tsan preset builds.
add_custom_target(threaded_tests)
foreach(program code_test code_objects_test heap_test objects_test space_test stack_model_test stacks_test
    threads_test)
  if(TARGET ${program})
    add_dependencies(threaded_tests ${program})
  endif()
endforeach()
