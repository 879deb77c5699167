if(TARGET weir::c)
  weir_add_test(capi
    SOURCES ambiguous_test.cpp boundary_test.cpp capi_test.cpp code_objects_test.cpp
      code_space_test.cpp fragment_test.cpp no_memory_test.cpp patch_sites_test.cpp
      weak_recipes_test.cpp
    LIBRARIES weir::c weir_failing_new Threads::Threads)
  weir_add_test(capi_calls SOURCES incoming_test.cpp LIBRARIES weir::c)
  weir_add_test(capi_stacks SOURCES stacks_test.cpp LIBRARIES weir::c Threads::Threads)
  weir_add_test(capi_runtime
    SOURCES handles_test.cpp heap_test.cpp tails_test.cpp types_test.cpp weak_test.cpp
    LIBRARIES weir::c)

  weir_add_test(capi_layouts SOURCES layouts_test.cpp ../frames/stepper.cpp
    LIBRARIES weir::c Threads::Threads)
  find_library(WEIR_LLVM_LIBUNWIND libunwind.so.1)
  if(WEIR_LLVM_LIBUNWIND AND NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME LlvmLibunwind.capi_layouts_test COMMAND capi_layouts_test
      --gtest_filter=*Exception*:*Trampoline*)
    set_tests_properties(LlvmLibunwind.capi_layouts_test PROPERTIES LABELS capi TIMEOUT 600
      ENVIRONMENT "LD_PRELOAD=${WEIR_LLVM_LIBUNWIND}")
  endif()

  # An optimiser keeps references in registers, and only pointers into their objects.
  foreach(level 0 2)
    add_executable(plain_locals_O${level} plain_locals.c)
    weir_target_defaults(plain_locals_O${level})
    target_compile_options(plain_locals_O${level} PRIVATE -O${level})
    target_link_libraries(plain_locals_O${level} PRIVATE weir::c)
    add_test(NAME PlainLocalsInC.O${level} COMMAND plain_locals_O${level})
    set_tests_properties(PlainLocalsInC.O${level} PROPERTIES LABELS capi TIMEOUT 600)
  endforeach()

  function(weir_add_c_program program test)
    add_executable(${program} ${program}.c)
    weir_target_defaults(${program})
    target_link_libraries(${program} PRIVATE weir::c Threads::Threads)
    add_test(NAME ${test} COMMAND ${program})
    set_tests_properties(${test} PROPERTIES LABELS capi TIMEOUT 600)
  endfunction()
  weir_add_c_program(patched_function PatchedFunctionInC)
  weir_add_c_program(fibers FibersInC)
  weir_add_c_program(exits ExitsInC)
  weir_add_c_program(little_vm LittleVmInC)
endif()

# These read only the headers, so one preset will do.
find_program(WEIR_CLANG NAMES clang-19 clang)
if(WEIR_CLANG AND NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME CForms.EachOperationHasOneOrAReason
    COMMAND ${Python3_EXECUTABLE} ${here}/parity.py ${weir_SOURCE_DIR}/include ${here}/c_forms.txt)
  add_test(NAME CForms.TheCheckObjects COMMAND ${Python3_EXECUTABLE} -B ${here}/parity_test.py)
  set_tests_properties(CForms.EachOperationHasOneOrAReason CForms.TheCheckObjects PROPERTIES
    LABELS capi TIMEOUT 300 ENVIRONMENT CLANG=${WEIR_CLANG})
endif()
