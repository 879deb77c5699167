# Settings for working on Weir itself. A project that embeds Weir gets none of them.

set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(WEIR_TEST_SHARDS 0 CACHE STRING "Processes for each test program; 0 is one for each case")
option(WEIR_CHECKS "Assert the invariants of src/base/check.h" OFF)
option(WEIR_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)

# With relative paths, clones in different folders share their cached objects.
find_program(WEIR_CCACHE ccache)
if(WEIR_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${weir_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${WEIR_CCACHE})
endif()
if(CMAKE_UNITY_BUILD)
  # A unity file includes its sources by absolute path, which __FILE__ would repeat.
  add_compile_options(-fmacro-prefix-map=${weir_SOURCE_DIR}/=)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold WEIR_HAVE_MOLD)
  if(WEIR_HAVE_MOLD)
    # Otherwise, if the code ends just short of a page, mold 1.10 starts the range that becomes
    # read-only in a gap between two segments, and the program cannot be loaded.
    add_link_options(-fuse-ld=mold LINKER:-z,separate-loadable-segments)
  endif()
endif()

if(WEIR_CHECKS)
  add_compile_definitions(WEIR_CHECKS)
endif()
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # That check reads the bytes before a function, and emitted code may start a mapping.
    add_compile_options(-fno-sanitize=function)
    # The sanitizers' runtime is part of the program, and libweir.so needs its C++ half.
    add_link_options($<$<LINK_LANGUAGE:C>:--driver-mode=g++>)
  endif()
endif()
if(WEIR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
