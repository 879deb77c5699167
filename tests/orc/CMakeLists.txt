# weir_test_jit compiles textual IR for a heap: see jit.h. A cross build has no LLVM, and leaves
# that to a program of the native build.
set(WEIR_CROSS_COMPILER ${weir_SOURCE_DIR}/build/tests/orc/orc_cross_compiler CACHE FILEPATH
  "The native orc_cross_compiler, for a cross build's tests")

function(weir_add_test_library name)
  add_library(${name} STATIC ${ARGN})
  weir_target_defaults(${name})
  target_compile_options(${name} PRIVATE -O0)
endfunction()

if(TARGET weir_llvm)
  weir_add_test_library(weir_test_jit native_jit.cpp session.cpp)
  target_link_libraries(weir_test_jit PUBLIC weir::llvm)

  add_executable(orc_cross_compiler cross_compiler.cpp)
  weir_target_defaults(orc_cross_compiler)
  target_compile_options(orc_cross_compiler PRIVATE -O0)
  target_link_libraries(orc_cross_compiler PRIVATE weir_test_jit)
elseif(CMAKE_CROSSCOMPILING AND EXISTS ${WEIR_CROSS_COMPILER})
  weir_add_test_library(weir_test_jit cross_jit.cpp)
  target_link_libraries(weir_test_jit PUBLIC weir::heap ${CMAKE_DL_LIBS})
else()
  return()
endif()

if(NOT TARGET weir::asmjit)
  return()
endif()
set(sources exceptions_test.cpp exits_test.cpp fixture.cpp frames_test.cpp refusals_test.cpp
  threads_test.cpp walk_test.cpp)
if(CMAKE_CROSSCOMPILING)
  # The native build has the random programs in llvm_test. One process for all halves qemu's time.
  file(GLOB random_programs CONFIGURE_DEPENDS ../llvm/random_*.cpp)
  add_executable(orc_test ${sources} ${random_programs})
  weir_target_defaults(orc_test)
  target_compile_options(orc_test PRIVATE -O0)
  target_link_libraries(orc_test PRIVATE weir_test_jit weir_host_emitter GTest::gmock GTest::gtest_main)
  add_test(NAME LlvmOnAArch64 COMMAND orc_test --gtest_brief=1)
  set_tests_properties(LlvmOnAArch64 PROPERTIES LABELS orc TIMEOUT 600
    ENVIRONMENT WEIR_CROSS_COMPILER=${WEIR_CROSS_COMPILER})
  return()
endif()
weir_add_test(orc SOURCES ${sources} linking_test.cpp LIBRARIES weir_test_jit weir_host_emitter)

add_test(NAME ReferencesInRegisters.orc_test COMMAND orc_test --gtest_filter=*O2-*Refusals*)
set_tests_properties(ReferencesInRegisters.orc_test PROPERTIES LABELS orc TIMEOUT 600 ENVIRONMENT
  "WEIR_TEST_LLVM_OPTIONS=-max-registers-for-gc-values=16 -fixup-allow-gcptr-in-csr")

if(TARGET weir::c_llvm)
  add_executable(orc_from_c from_c.c)
  weir_target_defaults(orc_from_c)
  target_link_libraries(orc_from_c PRIVATE weir::c_llvm)
  add_test(NAME LlvmInC COMMAND orc_from_c)
  set_tests_properties(LlvmInC PROPERTIES LABELS orc TIMEOUT 600)
endif()
