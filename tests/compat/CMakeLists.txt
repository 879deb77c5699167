# The guard of docs/compatibility.md. A sanitizer would find nothing here that it misses elsewhere.
if(WEIR_SANITIZE OR NOT TARGET weir OR NOT TARGET weir::c)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_custom_target(compat DEPENDS weir weir_c)

# A frozen program cannot be mended, so it gets no warnings.
function(weir_add_frozen name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O0 -w)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES CXX_EXTENSIONS OFF)
  add_dependencies(compat ${name})
endfunction()

# The test passes if the command exits with 0, having printed what matches the pattern, if any.
function(weir_add_compat_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRINTS;INPUT" "COMMAND")
  add_test(NAME Compat.${name} COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${arg_COMMAND}"
    "-DPRINTS=${arg_PRINTS}" "-DINPUT=${arg_INPUT}" -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run.cmake)
  set_tests_properties(Compat.${name} PROPERTIES LABELS compat TIMEOUT 300
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endfunction()

set(releases v0.1)
foreach(release IN LISTS releases)
  add_subdirectory(${release})
endforeach()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
foreach(release IN LISTS releases)
  weir_add_compat_test(${release}.Abi COMMAND ${Python3_EXECUTABLE} ${here}/abi.py
    check ${here}/${release} $<TARGET_FILE:weir_c> ${weir_SOURCE_DIR}/include)
  weir_add_compat_test(${release}.CommandsAndFiles COMMAND ${Python3_EXECUTABLE} ${here}/commands.py
    check ${here}/${release} $<TARGET_FILE:weir>)
endforeach()

weir_add_compat_test(Idioms COMMAND ${Python3_EXECUTABLE} ${here}/idioms_test.py)

set(guard_test ${Python3_EXECUTABLE} ${here}/guard_test.py)
weir_add_compat_test(CatchesCppBreaks COMMAND ${guard_test} CppBreaks)
weir_add_compat_test(CatchesCBreaks COMMAND ${guard_test} CBreaks $<TARGET_FILE:weir_c>)
weir_add_compat_test(CatchesCommandBreaks COMMAND ${guard_test} CommandBreaks $<TARGET_FILE:weir>)
