# Dependencies come from the system; a parent project's own targets win.

find_package(Threads REQUIRED)
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 REQUIRED)
endif()

# Each assembler is optional: its adapter is built when it is there.
if(NOT TARGET asmjit::asmjit)
  find_package(asmjit CONFIG QUIET)
endif()
if(NOT TARGET xbyak::xbyak AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_package(xbyak CONFIG QUIET)
endif()

# LLVM is optional too. Its library is not instrumented, and its headers change the layout of some
# classes under a sanitizer.
include(CMakeDependentOption)
cmake_dependent_option(WEIR_BUILD_LLVM "Build weir::llvm, if LLVM is there" ${PROJECT_IS_TOP_LEVEL}
  "NOT WEIR_SANITIZE" OFF)
if(WEIR_BUILD_LLVM)
  include(cmake/weirFindLLVM.cmake)
  weir_find_llvm(19 20 21 22)
endif()

if(WEIR_BUILD_TOOLS)
  if(NOT TARGET asmjit::asmjit)
    message(FATAL_ERROR "The weir command needs asmjit (Debian: libasmjit-dev)")
  endif()
  find_package(fmt REQUIRED)
  find_package(CLI11 REQUIRED)
  find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
  find_library(CAPSTONE_LIBRARY capstone REQUIRED)
  if(WEIR_USE_Z3)
    find_path(Z3_INCLUDE_DIR z3.h)
    find_library(Z3_LIBRARY z3)
    if(Z3_INCLUDE_DIR AND Z3_LIBRARY)
      set(WEIR_HAVE_Z3 ON)
    endif()
  endif()
endif()

if(WEIR_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
  include(GoogleTest)
endif()
