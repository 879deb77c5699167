# What every Weir target has in common. Nothing here reaches a consumer except C++20.

function(weir_target_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${weir_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion -Wno-missing-field-initializers $<$<BOOL:${WEIR_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
endfunction()

function(weir_public_headers target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${weir_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

# The static library weir::<name>.
function(weir_add_library name)
  add_library(weir_${name} STATIC ${ARGN})
  add_library(weir::${name} ALIAS weir_${name})
  weir_target_defaults(weir_${name})
  weir_public_headers(weir_${name})
  target_compile_options(weir_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(weir_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
endfunction()

# Gives CTest each case of a GoogleTest program, with an optional prefix. Where a process takes longer
# to start than most cases to run, as under qemu, WEIR_TEST_SHARDS processes share them all instead.
function(weir_add_test_cases program label)
  if(NOT WEIR_TEST_SHARDS)
    gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
      TEST_PREFIX "${ARGN}" PROPERTIES LABELS ${label} TIMEOUT 600)
    return()
  endif()
  foreach(shard RANGE 1 ${WEIR_TEST_SHARDS})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${program}.${shard} COMMAND ${program} --gtest_brief=1)
    set_tests_properties(${program}.${shard} PROPERTIES LABELS ${label} TIMEOUT 1200
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${WEIR_TEST_SHARDS};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

# The test program <name>_test. Test bodies are not optimised, which halves their compile time. Those
# with LONG_LOOPS are optimised under a sanitizer or qemu, where running them would cost more.
function(weir_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LONG_LOOPS" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  weir_target_defaults(${name}_test)
  if(NOT arg_LONG_LOOPS OR NOT (WEIR_SANITIZE OR CMAKE_CROSSCOMPILING))
    target_compile_options(${name}_test PRIVATE -O0)
  endif()
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  weir_add_test_cases(${name}_test ${name})
endfunction()

# Keeps sources with inner loops out of a target's unity file. A compiler limits how far inlining may
# grow a large file, and then leaves even the smallest accessors as calls.
function(weir_compile_alone target)
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
