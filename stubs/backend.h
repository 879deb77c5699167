// The boundary between recipes and an ISA. A back end turns Ops into instructions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "stubs/frame_step.h"
#include "stubs/inlining.h"
#include "stubs/op.h"
#include "weir/code.h"
#include "weir/detail/isa_traits.h"

namespace weir {
class Emitter;
class VmConfig;
}  // namespace weir

namespace weir::detail {

// An ISA's traits, and the registers that its back end gives each role under the C convention.
struct Target : IsaTraits {
  std::array<Reg, 4> arguments;
  std::array<Reg, 2> results;
  Reg stub_result;                 // callable stubs compute here, then move it to results[0]
  std::array<Reg, 4> stub_temps;   // caller-saved, and none of the above
  std::array<Reg, 2> thunk_temps;  // callee-saved
  std::int64_t min_displacement;   // of a byte access that takes one instruction
  std::int64_t max_displacement;
};

// The index of a kSlowCall. Each has one thunk in a buffer, or in a CodeSpace.
enum class EntryId : std::uint8_t {
  kSatbQueueFull,
  kCardQueueFull,
  kObjectSize,
  kIsFresh,
  kFail,
  kAllocateInstance,
  kAllocateArray,
  kClone,
  kSafepoint,
  kExitTrampoline,  // kCallRuntime's: the callee is its first argument
  // The same with arguments on the stack, which lie above the site's area. It copies as many bytes
  // as the site's second word says.
  kCopyingExitTrampoline,
  // The same for a callee that switches stacks, where every instruction shows.
  kSwitchTrampoline,
};
inline constexpr std::size_t kEntryCount = 12;

// A call site lowers sp by Backend::site_bytes(), writes these words at sp, and calls the thunk.
// The thunk finds them above its frame pointer, and the saved registers below it:
//
//   fp + 16 ...           the site's words
//   fp + 8                the return address
//   fp + 0                the caller's fp
//   fp - 8 * count ...    every general register, by number
//   ... - 24              the rest of a FrameRecord
//   ... - 64              on AArch64, d8 to d15
struct SiteArea {
  static constexpr std::int32_t kFirst = 0;  // the first argument, and then the result
  static constexpr std::int32_t kSecond = 8;
  static constexpr std::int32_t kThread = 16;
  static constexpr std::int32_t kLink = 24;  // the site's own x30
  static constexpr std::int32_t kBytes = 32;
  static constexpr std::int32_t kFromThunkFp = 16;
};

// What every assembler adapter supplies, whatever its ISA.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual Label new_label() = 0;
  virtual void bind(Label label) = 0;
  // Empty if the label is not bound.
  virtual std::optional<std::uint32_t> offset_of(Label label) = 0;
  virtual void embed(std::span<const std::uint8_t> bytes) = 0;
  // Pads with zeros to a multiple of `bytes`.
  virtual void align(std::uint32_t bytes) = 0;
  // Where the next instruction will go. For an assembler this is much cheaper than a label.
  virtual Position position() = 0;
  // Only after seal().
  virtual std::uint32_t offset_at(Position position) = 0;

  // Resolves what is pending, and gives the size of the whole buffer.
  virtual std::uint32_t seal() = 0;
  // Copies the sealed buffer, to run at `start`. If that is null it must run anywhere.
  virtual void copy_to(std::span<std::uint8_t> bytes, Address start) = 0;

  // An emitter with a buffer of its own, for the same ISA and from the same library.
  virtual std::unique_ptr<Emitter> new_emitter(const VmConfig& config) = 0;

  // A register allocator's encoder overrides both.
  virtual bool has_virtual_registers() const { return false; }
  virtual Reg new_virtual_register() { return {}; }
};

class Backend {
 public:
  Backend(const Target& target, Encoder& encoder) : target_(target), encoder_(encoder) {}
  virtual ~Backend() = default;

  const Target& target() const { return target_; }
  Encoder& encoder() { return encoder_; }

  virtual void lower(std::span<const Op> ops) = 0;
  // Whether `op` needs Op::scratch. Asked only of wide immediates and of shifts by a register.
  virtual bool needs_scratch(const Op& op) const = 0;
  // How far a call site lowers sp: its area and the red zone, or 0 if the frame has the area.
  virtual std::int32_t site_bytes() const = 0;
  // Lowers sp for a prologue, with probes if that is far. Keeps every register but the scratch
  // ones.
  virtual void grow_stack(std::int32_t bytes) = 0;

  // Steps are dropped until this is called, since code with no frame has no use for them.
  void start_noting_steps() { notes_steps_ = true; }
  // Says what the last instruction did to the frame.
  void note(const FrameStep& step) {
    if (notes_steps_) note_at(encoder_.position(), step);
  }
  // Only after the encoder's seal().
  std::vector<PlacedStep> placed_steps() {
    std::vector<PlacedStep> placed;
    placed.reserve(steps_.size());
    for (const auto& [position, step] : steps_)
      placed.push_back({encoder_.offset_at(position), step});
    return placed;
  }

  // Says that the last instruction is a jump, a return or a trap of Weir's.
  void note_dead_end() {
    if (!encoder_.has_virtual_registers()) dead_end_ = encoder_.position();
  }
  // A register allocator ends all its code so.
  bool is_at_dead_end() {
    return encoder_.has_virtual_registers() || dead_end_ == encoder_.position();
  }

  // A place in the code whose offset CodeInfo needs.
  std::uint32_t new_mark() {
    marks_.push_back(encoder_.new_label());
    return static_cast<std::uint32_t>(marks_.size() - 1);
  }
  Label mark_label(std::uint32_t mark) const { return marks_[mark]; }

  // The entry of a thunk, which the next flush emits if none has.
  Label thunk(EntryId entry) {
    Label& label = thunks_[static_cast<std::size_t>(entry)];
    if (!label.is_valid()) [[unlikely]] {
      label = encoder_.new_label();
      if (watches_thunks_) watch(label);
    }
    return label;
  }
  // The entry of a thunk, or no label if nothing has called it.
  Label used_thunk(EntryId entry) const { return thunks_[static_cast<std::size_t>(entry)]; }

  // The calls, jumps and loads that name a watched label are noted, so that a loader can change
  // them.
  void watch(Label label) { uses_.try_emplace(label.id()); }
  void watch_thunks() { watches_thunks_ = true; }
  bool watches_any() const { return !uses_.empty(); }
  // Says that the last instruction is one of those, for `label`.
  [[gnu::noinline]] void note_use(Label label) {
    const auto watched = uses_.find(label.id());
    if (watched != uses_.end()) watched->second.push_back(encoder_.position());
  }
  // Where they end, in ascending order. Only after the encoder's seal().
  std::vector<std::uint32_t> use_ends(Label label) {
    std::vector<std::uint32_t> ends;
    for (const Position use : uses_.at(label.id())) ends.push_back(encoder_.offset_at(use));
    std::ranges::sort(ends);
    return ends;
  }

 protected:
  // A register allocator may add instructions after one, so its uses are noted when it has
  // finished.
  void note_selected_use(Label label) {
    if (watches_any() && !encoder_.has_virtual_registers()) note_use(label);
  }
  bool notes_steps() const { return notes_steps_; }
  WEIR_ALWAYS_INLINE void note_at(Position position, const FrameStep& step) {
    steps_.emplace_back(position, step);
  }
  void note_exit() {
    note(FrameStep::leave());
    note_dead_end();
  }
  void place_mark(const Op& op) {
    if (op.mark != Op::kNoMark) encoder_.bind(marks_[op.mark]);
  }

 private:
  const Target& target_;
  Encoder& encoder_;
  std::vector<Label> marks_;
  std::array<Label, kEntryCount> thunks_;
  std::unordered_map<std::uint64_t, std::vector<Position>> uses_;  // by label
  bool watches_thunks_ = false;
  bool notes_steps_ = false;
  std::vector<std::pair<Position, FrameStep>> steps_;
  std::optional<Position> dead_end_;
};

// How many arguments an entry takes besides the thread.
constexpr int argument_count(EntryId entry) {
  if (entry == EntryId::kSafepoint) return 0;
  return entry == EntryId::kAllocateArray ? 2 : 1;
}

// What the copying exit trampoline copies, so that sp stays aligned.
constexpr std::int32_t copied_bytes(std::uint32_t outgoing_bytes) {
  return static_cast<std::int32_t>((outgoing_bytes + 15) & ~15U);
}

constexpr EntryId exit_trampoline_for(std::int32_t copied) {
  return copied == 0 ? EntryId::kExitTrampoline : EntryId::kCopyingExitTrampoline;
}

constexpr bool fits_int32(std::uint64_t number) {
  return static_cast<std::int64_t>(number) == static_cast<std::int32_t>(number);
}

// The FrameInfo of a kPrologue or kEpilogue.
constexpr FrameInfo frame_of(const Op& op) {
  return {static_cast<std::uint32_t>(op.mem.displacement),
          RegSet::from_mask(static_cast<std::uint32_t>(op.b.imm)),
          static_cast<std::uint32_t>(op.b.imm >> 32)};
}

// Where a frame keeps what its prologue saved, highest address first.
FrameLayout layout_of(const FrameInfo& frame, const Target& target);
// The same for code that has none, and leaves sp alone.
FrameLayout bare_layout(const Target& target);

}  // namespace weir::detail
