// What recipes are written against: portable ops, temporaries, cold paths and slow calls.
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "stubs/backend.h"
#include "stubs/code_map.h"
#include "stubs/inlining.h"
#include "stubs/link_map.h"
#include "stubs/op.h"
#include "stubs/op_list.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"
#include "weir/emitter.h"

namespace weir::detail {

// A number that a note prints in hex.
struct Hex {
  std::uint64_t number;
};
inline void append_piece(std::string& text, Hex piece) { text += hex(piece.number); }

// Sees one operation's ops before they are lowered, and may change them.
using OpFilter = std::function<void(std::vector<Op>& hot, std::vector<Op>& cold)>;

// The ops of an operation are held back until it has been accepted whole. An op outside any
// operation is lowered at once.
class Builder {
 public:
  Builder(std::unique_ptr<Backend> backend, const VmConfig& config, EmitterOptions options);

  const VmConfig& config() const { return config_; }
  const VmSpec& vm() const { return *config_; }
  const BarrierTraits& preset() const { return preset_; }
  const RefCodec& codec(SlotKind kind) const { return codecs_[static_cast<std::size_t>(kind)]; }
  const EmitterOptions& options() const { return options_; }
  const Target& target() const { return target_; }
  bool has_virtual_registers() const { return virtual_registers_; }
  Backend& backend() { return *backend_; }

  Reg thread() const { return options_.thread; }
  Mem thread_field(std::int32_t offset) const { return {options_.thread, offset}; }
  void use_registers(Reg thread, std::vector<Reg> temps);
  void set_filter(OpFilter filter) { filter_ = std::move(filter); }
  // For code in which each site has thunks of its own: the faster form is twice as long.
  void prefer_short_thunks() { prefers_short_thunks_ = true; }
  bool prefers_short_thunks() const { return prefers_short_thunks_; }

  // ---- Operations

  // Runs `recipe`, and emits all that it built or, if it throws, nothing. Operations nest.
  template <class Body>
  void operation(const char* name, const Body& recipe) {
    const bool is_outermost = operation_ == nullptr;
    if (is_outermost) open(name);
    try {
      recipe();
      if (is_outermost) commit();
    } catch (...) {
      if (is_outermost) abandon();
      throw;
    }
  }
  RegSet clobbers() const { return clobbers_; }
  // Declares that the operation is a C call, after which temporaries may hold results.
  void clobber_as_call();
  // Exempts the operation from EmitterOptions::trash_temps.
  void keep_temps() { keep_temps_ = true; }

  // Each refuses a register that cannot play its role.
  void check_usable(const char* role, Reg reg) const;
  void check_input(const char* role, Reg reg) const {
    if (!operands_.contains(reg)) check_unusual_input(role, reg);
  }
  void check_input(const char* role, const Mem& mem) const {
    const bool is_usual = operands_.contains(mem.base) && mem.shift <= 3 &&
                          (!mem.index.is_valid() || operands_.contains(mem.index));
    if (!is_usual) check_unusual_input(role, mem);
  }
  void check_result(Reg result, std::initializer_list<Reg> distinct_from = {}) const;
  [[noreturn]] void refuse_operation(const auto&... pieces) const {
    refuse(operation_ != nullptr ? operation_ : "emitter", ": ", pieces...);
  }
  std::string name(Reg reg) const { return name_of(target().isa, reg); }

  // ---- Ops

  WEIR_ALWAYS_INLINE void emit(const Op& op) {
    ops_.push(op);
    if (lacks_base(op) || lacks_label(op) || may_need_scratch(op) || operation_ == nullptr)
        [[unlikely]] {
      review_last_op();
    }
  }
  Label new_label() { return backend_->encoder().new_label(); }

  void move(Reg dst, Operand src) { emit({.code = OpCode::kMove, .dst = dst, .b = src}); }
  void address(Reg dst, const Mem& mem) {
    emit({.code = OpCode::kAddress, .dst = dst, .mem = mem});
  }
  void load(Reg dst, const Mem& mem, std::uint32_t bytes = 8) {
    emit({.code = OpCode::kLoad, .bytes = narrow(bytes), .dst = dst, .mem = mem});
  }
  void store(const Mem& mem, Operand src, std::uint32_t bytes = 8) {
    emit({.code = OpCode::kStore, .bytes = narrow(bytes), .b = src, .mem = mem});
  }
  void add(Reg dst, Reg a, Operand b) { compute(OpCode::kAdd, dst, a, b, 0); }
  void sub(Reg dst, Reg a, Operand b) { compute(OpCode::kSub, dst, a, b, 0); }
  void mul(Reg dst, Reg a, Operand b) { compute(OpCode::kMul, dst, a, b, 1); }
  void bit_and(Reg dst, Reg a, Operand b) { compute(OpCode::kAnd, dst, a, b, ~std::uint64_t{0}); }
  void bit_or(Reg dst, Reg a, Operand b) { compute(OpCode::kOr, dst, a, b, 0); }
  void bit_xor(Reg dst, Reg a, Operand b) { compute(OpCode::kXor, dst, a, b, 0); }
  void shift_left(Reg dst, Reg a, Operand b) { compute(OpCode::kShiftLeft, dst, a, b, 0); }
  void shift_right(Reg dst, Reg a, int bits) { compute(OpCode::kShiftRight, dst, a, bits, 0); }
  void add_mem(Reg dst, const Mem& mem) { emit({.code = OpCode::kAddMem, .dst = dst, .mem = mem}); }

  void bind(Label label) { emit({.code = OpCode::kBind, .label = label}); }
  void jump(Label label) { emit({.code = OpCode::kJump, .label = label}); }
  // if (a cond b) goto target. `meaning` says what taking the branch means.
  void branch(Reg a, Cond cond, Operand b, Label target, const char* meaning = nullptr,
              std::uint32_t bytes = 8) {
    emit({.code = OpCode::kBranch,
          .bytes = narrow(bytes),
          .cond = cond,
          .a = a,
          .b = b,
          .label = target,
          .name = meaning});
  }
  void branch_mem(const Mem& a, Cond cond, Operand b, Label target, const char* meaning = nullptr,
                  std::uint32_t bytes = 8) {
    emit({.code = OpCode::kBranchMem,
          .bytes = narrow(bytes),
          .cond = cond,
          .b = b,
          .mem = a,
          .label = target,
          .name = meaning});
  }

  // A line of the annotated listing.
  void note(const auto&... pieces) {
    if (options_.annotate) annotate_with(pieces...);
  }

  // Builds `body` out of line, and gives its entry. The body must end in a jump. It sees the
  // temporaries that are free here, so branch to it only while no others are taken.
  template <class Body>
  Label cold_path(const Body& body) {
    const Label entry = new_label();
    const std::size_t first = ops_.size();
    bind(entry);
    body();
    close_cold_path(first);
    return entry;
  }

  // ---- Calls of the runtime, which keep every register but `result`

  const Entry& entry(EntryId id) const;
  void slow_call(EntryId id, Reg result, Operand first = {});
  void collecting_call(EntryId id, const Safepoint& at, Reg result, Operand first = {},
                       Reg second = {});
  // Emits `call` with a stack map for its return address.
  void emit_at_safepoint(Op call, const Safepoint& at);
  // Calls Entries::fail, or traps.
  void fail(Failure failure);

  // ---- Ranges and finishing

  // Starts a range of code here. Cold paths take the name and frame of the range that made them.
  void begin_range(std::string name, std::optional<FrameLayout> frame = {}, bool is_mapped = false);
  void begin_unnamed_range();
  void end_prologue();
  // Call before leaving a range whose last instruction may be the caller's own.
  void pad_range_end();
  // The frame of the function being emitted, if any.
  std::optional<FrameInfo>& function() { return function_; }
  const std::optional<FrameInfo>& function() const { return function_; }
  CodeMap& code_map() { return map_; }
  LinkMap& link_map() { return links_; }

  void flush_cold_paths();
  // And the patch sites.
  void flush_thunks();
  // For call sites that lower sp by `site_bytes`.
  void emit_thunk(EntryId id, std::int32_t site_bytes);
  void check_flushed() const;
  CodeInfo info();

 private:
  friend class Temp;

  static constexpr bool lacks_base(const Op& op) {
    const bool has_memory = op.code == OpCode::kLoad || op.code == OpCode::kStore ||
                            op.code == OpCode::kBranchMem || op.code == OpCode::kSlowCall ||
                            op.code == OpCode::kCallRuntime || op.code == OpCode::kAddMem;
    return has_memory && !op.mem.base.is_valid();
  }
  static constexpr bool lacks_label(const Op& op) {
    const bool has_label = op.code == OpCode::kBind || op.code == OpCode::kJump ||
                           op.code == OpCode::kBranch || op.code == OpCode::kBranchMem;
    return has_label && !op.label.is_valid();
  }
  static constexpr bool may_need_scratch(const Op& op) {
    return op.b.is_reg() ? op.code == OpCode::kShiftLeft : !fits_int32(op.b.imm);
  }

  static std::uint8_t narrow(std::uint32_t bytes) { return static_cast<std::uint8_t>(bytes); }
  // An op whose immediate is its `identity` folds to a move, or to nothing.
  void compute(OpCode code, Reg dst, Reg a, Operand b, std::uint64_t identity) {
    if (b.is_reg() || b.imm != identity) {
      emit({.code = code, .dst = dst, .a = a, .b = b});
    } else if (dst != a) {
      move(dst, a);
    }
  }

  void open(const char* name) {
    operation_ = name;
    clobbers_ = target_.scratch;
    keep_temps_ = false;
    ranges_at_open_ = map_.ranges.size();
    cold_at_open_ = cold_.size();
  }
  void commit() {
    if (options_.trash_temps && !keep_temps_) trash_temps();
    if (filter_) apply_filter();
    backend_->lower(ops_.from(0));
    if (cold_.size() != cold_at_open_) keep_cold_paths();
    ops_.truncate(0);
    operation_ = nullptr;
  }
  void abandon();
  [[gnu::cold]] void trash_temps();
  [[gnu::cold]] void apply_filter();
  void keep_cold_paths();
  void review_last_op();
  void close_cold_path(std::size_t first);
  std::uint32_t mark_here();
  void annotate(std::string text);
  [[gnu::cold, gnu::noinline]] void annotate_with(const auto&... pieces) {
    annotate(concat(pieces...));
  }
  Reg take_temp() {
    if (temps_taken_ >= temp_count_) return take_unusual_temp();
    const Reg temp = options_.temps[temps_taken_++];
    clobbers_.add(temp);
    return temp;
  }
  Reg take_unusual_temp();
  [[gnu::cold]] void check_unusual_input(const char* role, Reg reg) const;
  [[gnu::cold]] void check_unusual_input(const char* role, const Mem& mem) const;

  std::unique_ptr<Backend> backend_;
  Target target_;
  VmConfig config_;
  BarrierTraits preset_;
  std::array<RefCodec, 3> codecs_;  // by SlotKind
  EmitterOptions options_;
  bool virtual_registers_;
  std::size_t temp_count_ = 0;  // of hardware temporaries
  RegSet temp_set_;
  RegSet operands_;  // the hardware registers that an operation may be given
  OpFilter filter_;
  bool prefers_short_thunks_ = false;
  CodeMap map_;
  LinkMap links_;
  std::optional<FrameInfo> function_;

  // The open operation.
  const char* operation_ = nullptr;
  OpList ops_;  // its hot path, and then its unfinished cold paths, the innermost last
  std::size_t temps_taken_ = 0;
  RegSet clobbers_;
  bool keep_temps_ = false;
  std::size_t ranges_at_open_ = 0;
  std::size_t cold_at_open_ = 0;

  // Waiting for a flush.
  std::vector<OpList> earlier_cold_;
  OpList cold_;  // ends with the open operation's finished cold paths
  std::vector<CodeRange> cold_ranges_;
  std::size_t cold_owner_ = 0;  // the range that made the last of cold_ranges_
  std::array<bool, kEntryCount> thunk_emitted_{};
};

// A temporary, for the length of a scope.
class Temp : public Reg {
 public:
  explicit Temp(Builder& builder) : Reg(builder.take_temp()), builder_(builder) {}
  Temp(const Temp&) = delete;
  Temp& operator=(const Temp&) = delete;
  ~Temp() { builder_.temps_taken_--; }

 private:
  Builder& builder_;
};

}  // namespace weir::detail
