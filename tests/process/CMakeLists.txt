weir_add_test(process
  SOURCES address_space_test.cpp fork_test.cpp fork_threads_test.cpp host.cpp machine_test.cpp
    no_memory_test.cpp slower_ways_test.cpp ../heap/world.cpp
  LIBRARIES shared_graph weir_failing_new)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(process_test PRIVATE WEIR_EMULATED)
endif()

# qemu cannot run a sanitized program.
if(TARGET weir AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT WEIR_SANITIZE)
  target_compile_definitions(process_test PRIVATE WEIR_COMMAND="'$<TARGET_FILE:weir>'")
  add_dependencies(process_test weir)
endif()
