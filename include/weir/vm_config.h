// The constants that drive emitted code, the interpreter path and the heap.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "weir/ref_codec.h"
#include "weir/value.h"

namespace weir {

enum class Barrier : std::uint8_t { kCard, kCardCond, kG1, kG1Lean };

constexpr bool has_satb(Barrier barrier) {
  return barrier == Barrier::kG1 || barrier == Barrier::kG1Lean;
}

// A C function of the runtime. It takes the thread before or after its other arguments.
struct Entry {
  Address address;  // null: the runtime has none, and operations that need it are refused
  bool thread_first = true;
  // False promises that it does no floating-point arithmetic, though it may move data in vectors as
  // memcpy does. A call then has no x87 or MXCSR state to save, which on AVX2 is much faster.
  bool uses_floating_point = true;

  bool operator==(const Entry&) const = default;
};

// The argument of Entries::fail.
enum class Failure : std::uint64_t {
  kUnhandledExhaustion = 1,  // an allocation failed at a site without `on_failure`
  kNotNonNull,               // check_facts: kNonNull was claimed of something else
  kNotNull,                  // ... kNull
  kNotNonRef,                // ... kNotRef
  kNotUninitialized,         // ... kUninitialized, of a slot that holds a reference
  kNotRoot,                  // ... kRoot, of a slot inside the heap
  kSlotOutsideHeap,          // ... a slot outside the heap was stored to without kRoot
  kNotFresh,                 // ... kFresh, as judged by Entries::is_fresh
};

struct Entries {
  // These never collect, block or throw.
  Entry satb_queue_full;  // void(Ref): makes room, and logs the object
  Entry card_queue_full;  // void(Address card): makes room, and enqueues the card
  Entry object_size;      // uint64_t(Ref): for a type whose layout helper is zero
  Entry is_fresh;         // uint64_t(Address slot): 0 if kFresh cannot be true of the slot
  Entry fail;             // void(Failure): does not return. Without it, emitted code traps

  // These may collect. An allocation returns a zeroed object with its header (and length), or
  // null. kFresh must be true of it, so the runtime dirties its cards if it is old.
  Entry allocate_instance;  // Ref(Address descriptor)
  Entry allocate_array;     // Ref(Address descriptor, uint64_t length)
  Entry clone;              // Ref(Ref)
  Entry safepoint;          // void()

  bool operator==(const Entries&) const = default;
};

// An offset from the thread pointer that a runtime may lack.
using OptionalOffset = std::optional<std::int32_t>;

// The fields of a VmConfig, not yet validated. docs/config.md describes each.
struct VmSpec {
  Barrier barrier = Barrier::kCard;

  // The card of an address is the byte at card_table_base + (address >> card_shift).
  std::uint8_t card_shift = 9;
  Address card_table_base;                // biased: any 64-bit number, not an address of the table
  OptionalOffset card_table_base_offset;  // if set, code loads the base from the thread
  std::uint8_t dirty_card = 0;
  std::uint8_t clean_card = 0xff;
  std::uint8_t young_card = 2;
  std::uint8_t region_shift = 20;

  // The reserved range; heap_bytes is 0 if it is unknown.
  Address heap_base;
  std::uint64_t heap_bytes = 0;

  // Thread offsets. An index is a 64-bit byte offset that counts down by 8, and 0 means full.
  std::int32_t tlab_top_offset = 0;
  std::int32_t tlab_end_offset = 8;
  std::int32_t poll_offset = 16;         // bit 0 of this word asks for a safepoint
  std::int32_t satb_active_offset = 24;  // a byte, not 0 while marking
  std::int32_t satb_index_offset = 32;
  std::int32_t satb_buffer_offset = 40;
  std::int32_t card_queue_index_offset = 48;
  std::int32_t card_queue_buffer_offset = 56;

  // How a call that may collect tells the runtime where emitted code stands. Whichever are set are
  // written before the call, and undone after it.
  OptionalOffset frame_link_offset;  // the newest detail::FrameRecord
  OptionalOffset anchor_sp_offset;   // the emitted frame's sp; written last, then zeroed first
  OptionalOffset anchor_pc_offset;   // the return address into it
  OptionalOffset anchor_fp_offset;   // its frame pointer register
  OptionalOffset result_offset;      // allocation entries return here; read, then zeroed

  // Objects. The first word starts as header_prototype, with the type word if that lies in it.
  // descriptor = type_base + ((the type_bytes at type_offset) >> type_bit_offset << type_shift)
  std::uint32_t object_alignment = 8;
  std::uint64_t header_prototype = 0;
  std::uint8_t type_offset = 0;
  std::uint8_t type_bytes = 4;  // 4 or 8
  std::uint8_t type_bit_offset = 0;
  std::uint8_t type_shift = 0;
  Address type_base;
  std::uint8_t array_length_offset = 8;
  std::uint8_t array_length_bytes = 8;  // 4 or 8

  RefCodec refs;

  // Offsets in a type's descriptor.
  std::int32_t layout_helper_offset = 0;       // int32
  std::int32_t super_check_offset_offset = 4;  // int32
  std::int32_t element_type_offset = 8;        // a reference array's element descriptor
  std::int32_t secondary_supers_offset = 16;   // points to a list
  std::int32_t secondary_cache_offset = 24;
  // Offsets in that list.
  std::int32_t secondary_length_offset = 0;  // int32
  std::int32_t secondary_data_offset = 8;    // descriptors, 8 bytes each

  Entries entries;

  bool operator==(const VmSpec&) const = default;
};

namespace detail {
class AnyVm;

// The stores that an Interpreter has inline, by how common they are: the collectors' defaults, and
// card-cond, which is shorter than a call. `card` does not look at a Value, so it serves any 8-byte
// slot. Each needs the layout of Weir's heap.
enum class StoreForm : std::uint8_t { kRawCard, kTaggedCard, kRawLean, kRawCond, kOther };

// What the interpreter path would otherwise work out from the spec at each operation.
struct Shortcuts {
  std::uint64_t region_bytes = 0;
  std::uint8_t slot_shift = 0;
  bool has_heap_layout = false;
  StoreForm store_form = StoreForm::kOther;
  std::uint8_t store_index = 0;  // among the stores that are out of line

  bool operator==(const Shortcuts&) const = default;
};
// The spec must be valid.
Shortcuts shortcuts_of(const VmSpec& spec);
}  // namespace detail

// A valid, immutable VmSpec. `config->card_shift` reads a field.
class VmConfig {
 public:
  // Throws an Error that names the field at fault.
  explicit VmConfig(const VmSpec& spec);

  // Reads Weir's JSON or a JVM's printed configuration, told apart by content.
  static VmConfig parse(std::string_view text);
  static VmConfig load(const std::filesystem::path& file);
  std::string to_json() const;

  const VmSpec& operator*() const { return spec_; }
  const VmSpec* operator->() const { return &spec_; }
  // A hash of every field. A heap refuses code that was emitted for another fingerprint.
  std::uint64_t fingerprint() const { return fingerprint_; }

  bool operator==(const VmConfig&) const = default;

 private:
  friend class detail::AnyVm;

  VmSpec spec_;
  std::uint64_t fingerprint_;
  detail::Shortcuts shortcuts_;
};

// The names that JSON and the command use: "card", "card-cond", "g1", "g1-lean"; "raw",
// "compressed", "tagged", "nanbox", "tagged32". The parsers throw an Error that lists them.
std::string_view name_of(Barrier barrier);
std::string_view name_of(RefEncoding encoding);
Barrier parse_barrier(std::string_view name);
RefEncoding parse_ref_encoding(std::string_view name);

}  // namespace weir
