if(TARGET weir::c)
  weir_add_test(capi
    SOURCES ambiguous_test.cpp boundary_test.cpp capi_test.cpp code_objects_test.cpp
      code_space_test.cpp fragment_test.cpp no_memory_test.cpp patch_sites_test.cpp
      weak_recipes_test.cpp
    LIBRARIES weir::c weir_failing_new Threads::Threads)
  weir_add_test(capi_calls SOURCES incoming_test.cpp LIBRARIES weir::c)

  # An optimiser keeps references in registers, and only pointers into their objects.
  foreach(level 0 2)
    add_executable(plain_locals_O${level} plain_locals.c)
    weir_target_defaults(plain_locals_O${level})
    target_compile_options(plain_locals_O${level} PRIVATE -O${level})
    target_link_libraries(plain_locals_O${level} PRIVATE weir::c)
    add_test(NAME PlainLocalsInC.O${level} COMMAND plain_locals_O${level})
    set_tests_properties(PlainLocalsInC.O${level} PROPERTIES LABELS capi TIMEOUT 600)
  endforeach()

  add_executable(patched_function patched_function.c)
  weir_target_defaults(patched_function)
  target_link_libraries(patched_function PRIVATE weir::c)
  add_test(NAME PatchedFunctionInC COMMAND patched_function)
  set_tests_properties(PatchedFunctionInC PROPERTIES LABELS capi TIMEOUT 600)
endif()
