weir_add_library(heap
  allocator.cpp byte_scan.cpp card_table.cpp entries.cpp heap.cpp inspector.cpp mapping.cpp
  mutator.cpp names.cpp observer.cpp options.cpp root_set.cpp roots.cpp runtime.cpp space.cpp
  threads.cpp word_scan.cpp
  ../object/type_table.cpp
  ../gc/candidates.cpp ../gc/card_finder.cpp ../gc/compaction.cpp ../gc/coordinator.cpp
  ../gc/cycle.cpp ../gc/evacuation.cpp ../gc/evacuator.cpp ../gc/marker.cpp ../gc/marking.cpp
  ../gc/policy.cpp ../gc/references.cpp ../gc/sweep.cpp ../gc/verifier.cpp ../gc/work_stack.cpp
  ../gc/workers.cpp)
target_link_libraries(weir_heap PUBLIC weir::config Threads::Threads)

# Compaction counts mark bits for every reference. Each x86-64 processor since 2008 can.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(weir_heap PRIVATE -mpopcnt)
endif()
