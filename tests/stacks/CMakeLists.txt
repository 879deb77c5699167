weir_add_test(stacks
  SOURCES deoptimize_test.cpp fiber.cpp frame_walk_test.cpp landing_test.cpp lifetime_test.cpp
    misuse_test.cpp redirect_test.cpp switch_stack_test.cpp switch_test.cpp ../frames/fixture.cpp
  LIBRARIES weir::asmjit weir::heap weir_dump_reader weir_failing_new weir_host_emitter
    Threads::Threads)
target_compile_definitions(stacks_test PRIVATE
  WEIR_DUMP_FIXTURES="${PROJECT_SOURCE_DIR}/tests/dump/fixtures")

# A sanitizer has to be told of each switch, which only weir::transfer does.
if(WEIR_SANITIZE)
  return()
endif()
target_compile_definitions(stacks_test PRIVATE WEIR_TEST_HAS_UCONTEXT)
if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Boost CONFIG QUIET COMPONENTS context)
if(TARGET Boost::context)
  target_link_libraries(stacks_test PRIVATE Boost::context)
  target_compile_definitions(stacks_test PRIVATE WEIR_TEST_HAS_BOOST_CONTEXT)
endif()

find_library(WEIR_LLVM_LIBUNWIND libunwind.so.1)
if(WEIR_LLVM_LIBUNWIND)
  add_test(NAME LlvmLibunwind.stacks_test COMMAND stacks_test --gtest_filter=*Exception*)
  set_tests_properties(LlvmLibunwind.stacks_test PROPERTIES LABELS stacks TIMEOUT 600
    ENVIRONMENT "LD_PRELOAD=${WEIR_LLVM_LIBUNWIND}")
endif()
