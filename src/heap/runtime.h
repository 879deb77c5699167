// The parts of a heap.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "src/code/code_registry.h"
#include "src/heap/allocator.h"
#include "src/heap/finalizers.h"
#include "src/heap/object_table.h"
#include "src/heap/observer.h"
#include "src/heap/root_set.h"
#include "src/heap/space.h"
#include "src/heap/threads.h"
#include "src/object/object_model.h"
#include "src/object/type_table.h"
#include "weir/heap_options.h"
#include "weir/registration.h"
#include "weir/vm_config.h"

namespace weir::detail {

class Coordinator;

// Each part does one job and is open to the others. Heap and Mutator are the doors to it.
class Runtime {
 public:
  explicit Runtime(HeapOptions chosen);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // Guards all that is not constant or a thread's own. A pause holds it throughout, and a running
  // thread never holds it across a safepoint.
  std::recursive_mutex lock;

  const HeapOptions options;
  Space space;
  TypeTable types;
  const ObjectModel model;
  const VmConfig config;
  CodeRegistry code;
  Threads threads;
  Allocator allocator;
  RootSet roots;
  Observer observer;

  Finalizers finalizers;
  ObjectTable external_bytes;
  std::list<std::function<void(const WeakSweep&)>> weak_tables;
  std::list<std::function<void(const Exhaustion&)>> exhaustion_hooks;

  std::unique_ptr<Coordinator> collector;

  // The calling thread joins, running, or leaves.
  ThreadRecord& attach(std::string name, Mutator* mutator);
  void detach(ThreadRecord& thread);

  // Passes on what the thread's barriers have queued. The thread itself may, or a pause.
  void flush_card_queue(ThreadRecord& thread);
  void flush_satb_queue(ThreadRecord& thread);

  // In a pause: lets regions be walked, and takes in the queues.
  void make_walkable();
  // In a pause: decides whether allocations must all take the slow path.
  void update_tlab_visibility();
  // In a pause: tells every table that refers to objects what has become of them.
  void sweep_weak_tables(const WeakSweep& sweep);

  // Keeps `item` in one of the lists above for as long as the result lives.
  template <class T>
  Registration enlist(std::list<T>& list, T item) {
    const std::scoped_lock guard(lock);
    const auto place = list.insert(list.end(), std::move(item));
    return Registration([this, &list, place] {
      const std::scoped_lock later_guard(lock);
      list.erase(place);
    });
  }

 private:
  bool must_hide_tlabs() const;
};

}  // namespace weir::detail
