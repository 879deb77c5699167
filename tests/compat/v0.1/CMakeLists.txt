# Release 0.1, commit 2444812. Only this file may change: the others stand for users' own.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
string(REGEX MATCH "x86_64|AMD64" is_x64 ${CMAKE_SYSTEM_PROCESSOR})

# ---- Programs that use the whole API

weir_add_frozen(v0.1_api_c SOURCES api/api.c LIBRARIES weir::c)
weir_add_frozen(v0.1_api
  SOURCES api/emitter.cpp api/enumerators.cpp api/fields.cpp api/heap.cpp api/main.cpp
    api/testing.cpp api/vocabulary.cpp
  LIBRARIES weir::config weir::heap weir::asmjit weir::testing)
if(TARGET weir::xbyak)
  target_sources(v0.1_api PRIVATE api/xbyak.cpp)
  target_link_libraries(v0.1_api PRIVATE weir::xbyak)
endif()

# ---- The examples

function(weir_add_frozen_hello name extension)
  weir_add_frozen(v0.1_${name} SOURCES examples/${name}/${name}.${extension} LIBRARIES ${ARGN})
  weir_add_compat_test(v0.1.${name}
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:v0.1_${name}>
    PRINTS "^sum 500000500000, after [1-9][0-9]* young collections\n$")
endfunction()

weir_add_frozen_hello(hello_asmjit cpp weir::heap weir::asmjit)
weir_add_frozen_hello(hello_c c weir::c)
if(TARGET weir::xbyak)
  weir_add_frozen_hello(hello_xbyak cpp weir::heap weir::xbyak)
endif()

if(is_x64)
  weir_add_frozen(v0.1_tutorial SOURCES examples/tutorial/tutorial.cpp
    LIBRARIES weir::heap weir::asmjit)
  weir_add_compat_test(v0.1.tutorial COMMAND $<TARGET_FILE:v0.1_tutorial> PRINTS
    "^interpreted: 31 nodes\ncompiled: 63 nodes\njoined: 79 nodes\ntoo deep, and still 79 nodes\n$")

  # With a JVM's saved constants in place of the JVM.
  weir_add_frozen(v0.1_hotspot SOURCES examples/hotspot/compiler.cpp examples/hotspot/java_method.cpp
    LIBRARIES weir::asmjit)
  target_include_directories(v0.1_hotspot PRIVATE ${here})
  weir_add_compat_test(v0.1.hotspot
    COMMAND $<TARGET_FILE:v0.1_hotspot> newPair
      class=140248717725696 layout_helper=24 super_check_offset=56 first=12 second=16
    INPUT ${weir_SOURCE_DIR}/tests/config/fixtures/jdk17-G1.txt
    PRINTS "^frame [0-9 ]+\nsafepoint [0-9]+ 0 8\ncode [0-9a-f]+\n$")
endif()

file(GLOB scheme_sources examples/scheme/*.cpp examples/scheme/jit/*.cpp)
if(is_x64)
  list(FILTER scheme_sources EXCLUDE REGEX "_a64.cpp$")
else()
  list(FILTER scheme_sources EXCLUDE REGEX "_x64.cpp$")
endif()
file(READ examples/scheme/prelude.scm prelude)
configure_file(examples/scheme/prelude.h.in prelude.h @ONLY)
weir_add_frozen(v0.1_scheme SOURCES ${scheme_sources}
  LIBRARIES weir::heap weir::asmjit Threads::Threads)
target_include_directories(v0.1_scheme PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

foreach(program closures deriv destruc forms library tail_calls vectors)
  set(path ${here}/examples/scheme/programs/${program})
  file(READ ${path}.out output)
  string(REGEX REPLACE "[][()*+.?^$|\\]" "\\\\\\0" pattern "${output}")
  weir_add_compat_test(v0.1.scheme.${program}
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:v0.1_scheme> --mode mixed ${path}.scm
    PRINTS "^${pattern}$")
endforeach()
