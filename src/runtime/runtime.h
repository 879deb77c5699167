// Owns the parts of a heap, and wires them together.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "src/code/code_registry.h"
#include "src/gc/garbage_collector.h"
#include "src/runtime/code_objects.h"
#include "src/runtime/fork.h"
#include "src/runtime/slow_allocation.h"
#include "src/runtime/stack_objects.h"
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
  CodeObjects code_objects;
  StackObjects stack_objects;
  ForkRegistration fork_registration{*this};

  // The calling thread joins, running.
  ThreadRecord& attach(std::string name, Heap& heap, Mutator& mutator);

  // Destroys a table that belongs to no object.
  void drop_constants(ConstantTable* table) noexcept;

  // How the embedder's requests stop the world: to collect, or only to look.
  void collect(FunctionRef<void(TimedPause&)> in_pause) {
    slow_allocation.repair_after_fork();
    {
      TimedPause pause = parts.pause("request");
      in_pause(pause);
    }
    stack_objects.release_all_dead();
    code_objects.unload_all_dead();
  }
  Pause pause() {
    slow_allocation.repair_after_fork();
    return Pause(safepoints);
  }

  // Keeps `item` in one of the parts' lists for as long as the result lives.
  template <class T>
  Registration enlist(std::list<T>& list, T item) {
    // All that can fail comes before the list changes.
    std::list<T> node;
    const auto place = node.insert(node.end(), std::move(item));
    Registration registration([this, &list, place] {
      const std::scoped_lock guard(lock);
      list.erase(place);
    });
    const std::scoped_lock guard(lock);
    list.splice(list.end(), node);
    return registration;
  }
};

}  // namespace weir::detail
