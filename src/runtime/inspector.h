// What a tool such as the dumper needs of a heap, beyond the public interface.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "src/threads/pause.h"
#include "weir/heap.h"

namespace weir::detail {

class ObjectTable;

// Stops the world for as long as it lives, and collects nothing. Any thread may make one, attached
// or not, in the exhaustion callback too. It is a safepoint for the caller: another thread's
// collection may come first.
class Inspector {
 public:
  explicit Inspector(Heap& heap);

  // Each root that holds a reference, under the name of its group: "globals", "code constants",
  // "pins", "finalizer queue", "statics of TYPE", "handles of THREAD", "shadow stack of THREAD",
  // "stack of THREAD", "native stack of THREAD", or a name that the embedder gave. The view lasts
  // only for the call.
  void for_each_root(const std::function<void(std::string_view group, Ref object)>& visit) const;
  // The references that the type's trace callback reports, each with its slot's number.
  void for_each_traced(Ref object,
                       const std::function<void(std::uint64_t index, Ref target)>& visit) const;

  // Types by id; ids below type_id_limit() without a type give null. An object's id is the low 32
  // bits of its header.
  std::uint32_t type_id_limit() const;
  const Type* type(std::uint32_t id) const;
  // Whether the type has a trace callback, so that Type::fields() does not list all its slots.
  bool is_traced(const Type& type) const;
  // The key and then the values, of any ephemeron among its fields, and of any in its tail.
  std::pair<std::span<const Field>, std::span<const Field>> ephemerons_of(const Type& type) const;

  // 0 if none has been asked for yet.
  std::uint32_t assigned_hash(Ref object) const;
  std::uint64_t external_bytes(Ref object) const;

 private:
  Runtime& runtime_;
  mutable Pause pause_;
};

// A map from objects to numbers that follows moves, and forgets the dead. Use it from a running
// mutator or under an Inspector, one thread at a time. It must be destroyed before its heap.
class ObjectMap {
 public:
  explicit ObjectMap(Heap& heap);
  ObjectMap(const ObjectMap&) = delete;
  ObjectMap& operator=(const ObjectMap&) = delete;
  ~ObjectMap();

  std::uint64_t get(Ref object) const;        // 0 if there is no entry
  void set(Ref object, std::uint64_t value);  // 0 erases
  std::uint64_t size() const;

 private:
  std::unique_ptr<ObjectTable> table_;
  Registration registration_;
};

// Runs `hook` on the allocating thread when an allocation has finally failed, after the embedder's
// callback.
Registration add_exhaustion_hook(Heap& heap, std::function<void(const Exhaustion&)> hook);

}  // namespace weir::detail
