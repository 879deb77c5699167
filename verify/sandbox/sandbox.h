// The memory that a config describes, in miniature: a window on the heap with its cards, a thread
// block, two queues and a few types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "verify/sandbox/arena.h"
#include "verify/sandbox/entry_info.h"
#include "verify/sandbox/machine.h"
#include "weir/layout.h"
#include "weir/vm_config.h"
#include "weir/weak_constant.h"

namespace weir::testing {

// Which part of the heap is mapped. Values point anywhere in the heap, since no barrier follows
// one.
enum class WindowAt : std::uint8_t { kRegionBorder, kHeapStart, kHeapEnd };

struct Span {
  Address begin;
  std::uint64_t size_bytes = 0;

  Address end() const { return begin + size_bytes; }
  bool contains(Address address) const { return address - begin < size_bytes; }
};

// The bytes of an object that its header takes.
std::uint32_t header_bytes_of(const VmSpec& spec, bool of_array);

class Sandbox {
 public:
  static constexpr std::uint64_t kWindowBytes = 8192;
  static constexpr std::uint64_t kNativeBytes = 2048;
  static constexpr std::uint64_t kQueueBytes = 4096;
  static constexpr std::uint32_t kProbeCount = 256;
  static constexpr std::uint64_t kMaxSecondaries = 12;

  // Keeps each address of `spec` that is free, and otherwise the form of the constant: a base of
  // zero stays zero if it can.
  Sandbox(const VmSpec& spec, WindowAt window_at, const Machine& machine);

  const VmConfig& config() const { return *config_; }
  const VmSpec& spec() const { return spec_; }
  Address card_of(Address address) const {
    return card_base + (address.bits() >> spec_.card_shift);
  }
  Span cards() const;

  std::uint32_t header_bytes(bool of_array) const { return header_bytes_of(spec_, of_array); }
  TypeInfo type(LayoutHelper layout, bool is_secondary) const;
  WeakConstant weak_constant() const { return WeakConstant(native.begin + kNativeBytes / 2); }
  Address root() const { return native.begin + kNativeBytes / 4; }

  Arena arena;
  Span heap;
  Span window;
  Span native;  // outside the heap
  Address card_base;
  Thread thread;
  std::int32_t probe_offset = 0;  // of kProbeCount zeroed bytes in the thread block
  Span satb_buffer;
  Span card_buffer;

  // Descriptors. Stub::type is `supertype`.
  Address subtype;
  Address supertype;
  Address array_type;
  Address other_type;
  std::int32_t display_offset = 0;
  Address secondary_list;

 private:
  void place_heap(WindowAt window_at);
  bool try_heap(Span range, WindowAt window_at);
  void place_cards();
  void place_native(WindowAt window_at);
  void place_thread();
  void place_types();
  bool try_types(Address first, std::uint64_t stride);
  Address place(const std::vector<Span>& parts);

  VmSpec spec_;
  std::optional<VmConfig> config_;
  int next_site_ = 0;
};

}  // namespace weir::testing
