add_subdirectory(config)

# The folders are in the order in which they may include each other, which lint enforces.
weir_add_library(heap
  base/byte_scan.cpp base/cores.cpp base/machine.cpp base/mapping.cpp base/service_thread.cpp
  base/word_scan.cpp
  object/field_layout.cpp object/type.cpp object/type_table.cpp
  code/call_runtime.cpp code/code_block.cpp code/code_registry.cpp code/enter.cpp
  code/frame_steps.cpp code/resume.cpp code/stack_roots.cpp code/thread_words.cpp
  space/allocator.cpp space/card_table.cpp space/page_map.cpp space/populator.cpp
  space/reservation.cpp space/space.cpp
  space/space_accounting.cpp
  threads/native_stack.cpp threads/safepoints.cpp threads/stack_record.cpp threads/thread_record.cpp
  threads/threads.cpp
  roots/ambiguous_roots.cpp roots/root_set.cpp roots/stacks.cpp
  roots/finalizers.cpp roots/object_table.cpp
  gc/observer.cpp
  gc/policy/heap_sizing.cpp gc/policy/pacing.cpp gc/policy/pause_model.cpp gc/policy/survival.cpp
  gc/policy/young_generation.cpp
  gc/parts/card_finder.cpp gc/parts/compaction_plan.cpp gc/parts/compactor.cpp
  gc/parts/evacuation_worker.cpp gc/parts/evacuator.cpp gc/parts/generations.cpp
  gc/parts/mark_worker.cpp gc/parts/marker.cpp gc/parts/references.cpp gc/parts/remembered_cards.cpp
  gc/parts/root_scan.cpp gc/parts/root_snapshot.cpp gc/parts/verifier.cpp gc/parts/work_stack.cpp
  gc/parts/worker_gang.cpp
  gc/throughput/throughput.cpp
  gc/low_pause/card_ranker.cpp gc/low_pause/clearing_order.cpp
  gc/low_pause/collection_set_chooser.cpp gc/low_pause/concurrent_cycle.cpp
  gc/low_pause/concurrent_references.cpp gc/low_pause/low_pause.cpp
  gc/low_pause/low_pause_policy.cpp gc/low_pause/marking_thread.cpp gc/low_pause/pacer.cpp
  gc/low_pause/pause_survey.cpp gc/low_pause/precleaner.cpp gc/low_pause/refiner.cpp
  gc/low_pause/sweeper.cpp
  runtime/code_objects.cpp runtime/collectors.cpp runtime/constants.cpp runtime/deoptimization.cpp
  runtime/entries.cpp runtime/fork.cpp runtime/heap.cpp runtime/inspector.cpp runtime/landing.cpp
  runtime/mutator.cpp runtime/options.cpp runtime/roots.cpp runtime/runtime.cpp
  runtime/slow_allocation.cpp runtime/stack_frame.cpp runtime/stack_objects.cpp runtime/switches.cpp)
target_link_libraries(weir_heap PUBLIC weir::config Threads::Threads)
weir_compile_alone(weir_heap
  code/stack_roots.cpp
  gc/parts/compactor.cpp gc/parts/evacuation_worker.cpp gc/parts/mark_worker.cpp)

# Compaction counts mark bits for every reference. Each x86-64 processor since 2008 can.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(weir_heap PRIVATE -mpopcnt)
endif()

add_subdirectory(dump)
