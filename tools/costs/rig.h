// The least runtime that lets any config's stubs run at full speed: a few objects, their cards, a
// thread and its queues. It never collects.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "weir/interpreter.h"

namespace weir::costs {

// The way that a store takes through its barrier.
enum class Path : std::uint8_t {
  kSameRegion,
  kNull,
  kCardYoung,
  kCardDirty,
  kCardClean,  // the loop cleans the card again after each store
  kMarking,    // logs the old value, and then finds the card young, or dirty
  kQueueFull,  // likewise, but every log entry calls the runtime
};

std::string_view name_of(Path path);
// The paths that `barrier` tells apart.
std::vector<Path> paths_of(Barrier barrier);
// That of a store to another region that has nothing to record.
Path usual_path(Barrier barrier);

class Rig {
 public:
  static constexpr std::uint64_t kArrayLength = 256;

  // Keeps the addresses of `spec` where this process has room for them, and moves the others.
  explicit Rig(const VmSpec& spec);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() = default;

  const VmConfig& config() const { return config_; }
  Thread thread() const { return thread_; }
  Interpreter interpreter() const { return {config_, thread_}; }

  // A type of 24 bytes (if the header allows) with four interfaces, and the array of it.
  const TypeInfo& instance_type() const { return instance_type_; }
  const TypeInfo& array_type() const { return array_type_; }
  const TypeInfo& implemented_interface() const { return implemented_; }
  const TypeInfo& other_interface() const { return other_; }

  // Two full arrays in one region, and the instance in another that they refer to.
  Ref target() const { return target_; }
  Ref source() const { return source_; }
  Ref instance() const { return instance_; }
  std::int32_t first_slot_offset() const { return array_type_.layout.header_bytes(); }
  Address first_card() const;
  // It holds instance().
  WeakConstant weak_constant() const { return WeakConstant(Address::of(&weak_cell_)); }
  Address root() const { return Address::of(&root_cell_); }

  // Sets things up so that stores into target() take `path`, and gives the value to store.
  Value prepare(Path path);

 private:
  struct Unmap {
    std::uint64_t size_bytes;
    void operator()(void* start) const;
  };

  Address try_map_at(Address wanted, std::uint64_t size_bytes);
  Address map_anywhere(std::uint64_t size_bytes, std::uint64_t alignment = 1);
  VmSpec relocate(VmSpec spec);
  void place_heap(VmSpec& spec);
  void place_cards(VmSpec& spec);
  void place_descriptors(VmSpec& spec);
  TypeInfo define(int index, LayoutHelper layout, bool is_interface);
  void define_types();
  void make_objects();
  void reset_tlab(Address top) const;
  std::uint64_t& word(std::int32_t thread_offset) const;

  // The runtime's entries.
  static Rig& of(Thread thread);
  static void satb_queue_full(Thread thread);
  static void card_queue_full(Thread thread);
  static Ref allocate_instance(Thread thread);
  static Ref allocate_array(Thread thread, Address descriptor, std::uint64_t length);
  static Ref clone(Thread thread, Ref object);
  static void unexpected(Thread thread);
  Interpreter with_new_tlab() const;
  Ref deliver(Ref result) const;

  std::vector<std::unique_ptr<void, Unmap>> mappings_;
  std::uint64_t part_bytes_ = 0;  // the heap has three parts, each of whole regions
  std::uint64_t descriptor_bytes_ = 0;
  Address descriptors_;
  VmConfig config_;
  Thread thread_;
  std::vector<Address> satb_queue_;
  std::vector<Address> card_queue_;
  bool keeps_queue_full_ = false;
  TypeInfo instance_type_, array_type_, implemented_, other_;
  Ref target_, source_, instance_;
  Value weak_cell_;
  mutable Value root_cell_;  // emitted code writes it
};

}  // namespace weir::costs
