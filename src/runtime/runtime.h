// Owns the parts of a heap, and wires them together.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "src/code/code_registry.h"
#include "src/gc/garbage_collector.h"
#include "src/runtime/slow_allocation.h"
#include "weir/heap_options.h"
#include "weir/registration.h"
#include "weir/vm_config.h"

namespace weir::detail {

// Only this folder sees it: Heap, Mutator, and the entries that emitted code calls. Each part is
// given the earlier ones that it uses.
class Runtime {
 public:
  explicit Runtime(HeapOptions chosen);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  const HeapOptions options;
  HeapLock lock;
  Space space;
  TypeTable types;
  const ObjectModel model;
  const VmConfig config;
  CodeRegistry code;
  Allocator allocator;
  Safepoints safepoints;
  Threads threads;
  WeakTables weak_tables;
  RootSet roots;
  Observer observer;
  std::list<std::function<void(const Exhaustion&)>> exhaustion_hooks;

  const HeapParts parts;
  std::unique_ptr<GarbageCollector> collector;
  SlowAllocation slow_allocation;

  // The calling thread joins, running.
  ThreadRecord& attach(std::string name, Mutator& mutator);

  // Keeps `item` in one of the parts' lists for as long as the result lives.
  template <class T>
  Registration enlist(std::list<T>& list, T item) {
    const std::scoped_lock guard(lock);
    const auto place = list.insert(list.end(), std::move(item));
    return Registration([this, &list, place] {
      const std::scoped_lock later_guard(lock);
      list.erase(place);
    });
  }
};

}  // namespace weir::detail
