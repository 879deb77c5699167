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
  target_compile_definitions(weir_test_jit PRIVATE WEIR_CROSS_COMPILER="${WEIR_CROSS_COMPILER}")
else()
  return()
endif()

if(NOT TARGET weir::asmjit)
  return()
endif()
weir_add_test(orc
  SOURCES exceptions_test.cpp exits_test.cpp fixture.cpp frames_test.cpp refusals_test.cpp
    threads_test.cpp walk_test.cpp
  LIBRARIES weir_test_jit weir_host_emitter)
if(NOT TARGET weir_llvm)
  # The native build has these in llvm_test.
  file(GLOB random_programs CONFIGURE_DEPENDS ../llvm/random_*.cpp)
  target_sources(orc_test PRIVATE ${random_programs})
  return()
endif()
target_sources(orc_test PRIVATE linking_test.cpp)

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
