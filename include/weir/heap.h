// A garbage-collected heap. Including this header gives everything that goes with one.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/error.h"
#include "weir/handles.h"
#include "weir/heap_options.h"
#include "weir/listener.h"
#include "weir/mutator.h"
#include "weir/registration.h"
#include "weir/roots.h"
#include "weir/statistics.h"
#include "weir/type.h"
#include "weir/vm_config.h"
#include "weir/weak_table.h"

namespace weir {

struct CodeInfo;

// Any thread may call any function, attached or not. Those marked "pauses" stop every mutator, so
// they are a safepoint for the caller: its references are stale afterwards unless they are in
// roots. No other function collects.
class Heap {
 public:
  // Throws an Error that names the option at fault, or says that the address space was refused.
  explicit Heap(HeapOptions options = {});
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  // Every Mutator, Root and Registration must be gone. Finalizers do not run.
  ~Heap();

  // The constants to emit code with. They never change.
  const VmConfig& config() const;
  // The options, with the defaults that were chosen.
  const HeapOptions& options() const;

  // ---- Types. Each definition throws an Error that names the field or supertype at fault.

  const Type& define_type(std::string name, std::vector<FieldSpec> fields);
  const Type& define_type(TypeSpec spec);
  const Type& define_interface(std::string name, const std::vector<const Type*>& extends = {});
  // An array of plain data, whose elements have 1, 2, 4 or 8 bytes.
  const Type& define_data_array(std::string name, std::uint32_t element_bytes);
  // A named subtype of array_of(element), or of array_of(object_type()).
  const Type& define_ref_array(std::string name, const Type* element = nullptr);
  // The array of encoded slots, "Element[]". It is a subtype of the arrays of its element's
  // supertypes.
  const Type& array_of(const Type& element);

  // "Object": has no fields, and every type is a subtype of it.
  const Type& object_type() const;
  // What Mutator::make_weak gives. Emitted code may load its fields "referent" and "payload".
  const Type& weak_ref_type() const;
  // What Mutator::make_ephemeron gives, with the weak fields "key" and "value".
  const Type& ephemeron_type() const;

  // ---- Objects. These need a running mutator, or a heap that has none.

  const Type& type_of(Ref object) const;
  std::uint64_t size_of(Ref object) const;
  bool contains(Address address) const;  // whether it is in the reserved range
  bool is_young(Ref object) const;
  // Pauses, and gives the object that `address` lies in, or null. Any number may be asked about. It
  // may find a dead object that remains; to keep that one, call Mutator::keep_alive.
  Ref find_object(Address address);

  // ---- Roots

  // Makes roots of `count` adjacent slots outside the heap, such as a global or an interpreter's
  // stack. They must always hold a valid reference or none. Dumps show them under `name`.
  Registration add_roots(std::string name, Slot first, std::uint64_t count = 1);
  // Roots that `trace` reports in each pause. It must not read objects, call the heap or throw.
  Registration add_roots(std::string name, std::function<void(SlotVisitor&)> trace);
  // Scans memory outside the heap as HeapOptions::conservative_stacks does a stack: it may hold
  // anything, and what its aligned words seem to point to stays alive and in place.
  Registration add_ambiguous_roots(std::string name, Address begin, std::uint64_t size_bytes);
  // Runs `sweep` in each pause that moves or frees objects, and in some others: see WeakSweep.
  Registration add_weak_table(std::function<void(const WeakSweep&)> sweep);

  // What Code::attach calls. Throws an Error if the code was emitted for another config.
  Registration register_code(Address start, const CodeInfo& info);
  Registration register_code(Address start, const CodeInfo& info, ConstantPool&& constants);

  // ---- Collecting. All of these pause. Those that collect then unload the code of dead objects.

  void collect();  // a full collection
  void collect_young();
  // Raises the capacity to at least `capacity_bytes`. Throws an Error if that is above max_bytes.
  void grow(std::uint64_t capacity_bytes);
  // Collects fully, and gives all free memory back to the system.
  void shrink();

  // A low-pause cycle in steps; see HeapOptions::manual_marking. They throw an Error under the
  // throughput collector. A full collection abandons the cycle.
  //
  // Promotes the young generation, and takes the snapshot. Does nothing if marking is on.
  void start_marking();
  // Scans up to `objects` objects; a piece of a long array counts as one. True if none is left.
  bool step_marking(std::uint64_t objects);
  // Marks the rest, processes weak references, and frees dead regions. Later young collections
  // evacuate the emptiest regions. Does nothing if no cycle is under way.
  void finish_marking();

  // ---- Observing

  bool is_marking() const;
  Statistics statistics() const;
  void reset_pause_max();
  // `listener` must outlive the registration. Pauses, if it watches objects.
  Registration add_listener(Listener& listener);

  // Pauses, and visits every object by ascending address, dead ones that remain included. `visit`
  // may read objects, but must not allocate or collect, nor keep a dead one.
  void for_each_object(const std::function<void(Ref)>& visit);
  // Pauses, and checks every root, object and card. Describes the first fault, with
  // the type and field that it is in, or gives nothing.
  std::optional<std::string> verify();

  // The layer below, for Weir's own tools. Not a stable interface.
  detail::Runtime& runtime() const { return *runtime_; }

 private:
  std::unique_ptr<detail::Runtime> runtime_;
};

}  // namespace weir
