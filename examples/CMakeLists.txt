# The JVM that runs this example is an x86-64 one, which no sanitizer can see into.
if(TARGET weir::asmjit AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT WEIR_SANITIZE)
  add_subdirectory(hotspot)
endif()

if(TARGET weir::asmjit)
  add_subdirectory(scheme)
endif()
