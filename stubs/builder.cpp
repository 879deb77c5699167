#include "stubs/builder.h"

#include <algorithm>
#include <utility>

#include "stubs/recipes.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kTrash = 0xdead'beef'0bad'f00d;
constexpr const char* kUnnamed = "jit_code";
// Waiting cold paths are kept in lists of about this length, so that growing never copies many.
constexpr std::size_t kColdListOps = 448;

constexpr std::array<const char*, kEntryCount> kEntryNames = {
    "satb_queue_full",         "card_queue_full",  "object_size", "is_fresh",  "fail",
    "allocate_instance",       "allocate_array",   "clone",       "safepoint", "exit_trampoline",
    "copying_exit_trampoline", "switch_trampoline"};

RegSet all_but(const Target& target, RegSet left_out) {
  return RegSet::from_mask(~0U >> (32 - target.register_count) & ~left_out.mask());
}

}  // namespace

const char* name_of(EntryId id) { return kEntryNames[static_cast<std::size_t>(id)]; }

Builder::Builder(std::unique_ptr<Backend> backend, const VmConfig& config, EmitterOptions options)
    : backend_(std::move(backend)),
      target_(backend_->target()),
      config_(config),
      preset_(traits_of(config->barrier)),
      codecs_{config->refs.of(SlotKind::kEncoded), config->refs.of(SlotKind::kRaw),
              config->refs.of(SlotKind::kValue)},
      options_(std::move(options)),
      virtual_registers_(backend_->encoder().has_virtual_registers()),
      links_(options_.space != nullptr ? options_.space->shared() : nullptr) {
  if (links_.shares_thunks()) {
    if (target_.isa != kHostIsa) refuse("a CodeSpace cannot hold code for ", target_.title);
    backend_->watch_thunks();
  }
  use_registers(options_.thread, options_.temps);
  map_.ranges.push_back({.name = kUnnamed, .begin = Op::kNoMark, .body = Op::kNoMark});
}

// ---- Registers

void Builder::check_usable(const char* role, Reg reg) const {
  if (!reg.is_valid()) refuse_operation("no register is given for ", role);
  if (reg.is_virtual() != virtual_registers_) {
    refuse_operation(role, " ", name(reg), " must be a ",
                     virtual_registers_ ? "virtual" : "hardware", " register");
  }
  if (reg.is_virtual()) return;
  if (reg.id() >= target().register_count || reg == target().sp || target().scratch.contains(reg)) {
    refuse_operation(role, " cannot be ", name(reg), ", which is reserved");
  }
}

void Builder::use_registers(Reg thread, std::vector<Reg> temps) {
  // Code that never reads the thread needs no register for it.
  if (thread.is_valid()) check_usable("the thread", thread);
  if (thread.is_valid() && thread == target().link) {
    refuse_operation("the thread cannot be ", name(thread), ", which calls overwrite");
  }
  RegSet set;
  for (const Reg temp : temps) {
    check_usable("a temporary", temp);
    if (temp == thread) refuse_operation(name(temp), " is both the thread and a temporary");
    if (set.contains(temp)) refuse_operation("the temporary ", name(temp), " is listed twice");
    set.add(temp);
  }
  options_.thread = thread;
  options_.temps = std::move(temps);
  temp_count_ = virtual_registers_ ? 0 : options_.temps.size();
  temp_set_ = set;
  const RegSet reserved = set | target().scratch | RegSet{thread, target().sp};
  operands_ = virtual_registers_ ? RegSet() : all_but(target(), reserved);
}

void Builder::check_unusual_input(const char* role, Reg reg) const {
  check_usable(role, reg);
  if (temp_set_.contains(reg)) refuse_operation(role, " ", name(reg), " is also a temporary");
  if (reg == thread()) refuse_operation(role, " ", name(reg), " is also the thread register");
}

void Builder::check_unusual_input(const char* role, const Mem& mem) const {
  // A root may lie on the stack or in the thread.
  if (!mem.base.is_valid() || (mem.base != target().sp && mem.base != thread())) {
    check_input(role, mem.base);
  }
  if (mem.index.is_valid()) check_input("the index", mem.index);
  if (mem.shift > 3) refuse_operation("an index is shifted by at most 3, not ", mem.shift);
}

void Builder::check_result(Reg result, std::initializer_list<Reg> distinct_from) const {
  check_input("the result", result);
  if (std::ranges::find(distinct_from, result) != distinct_from.end()) {
    refuse_operation("the result ", name(result), " is also an input");
  }
}

Reg Builder::take_unusual_temp() {
  if (!virtual_registers_) {
    refuse_operation("needs more temporaries than the ", temps_taken_, " given");
  }
  temps_taken_++;
  return backend_->encoder().new_virtual_register();
}

void Builder::clobber_as_call() {
  clobbers_ = all_but(target(), target().callee_saved | RegSet{target().sp});
  keep_temps_ = true;
}

// ---- Operations

// The stack maps and notes of ops that were never lowered have no offset, and are dropped later.
void Builder::abandon() {
  map_.ranges.resize(ranges_at_open_);
  cold_.truncate(cold_at_open_);
  ops_.truncate(0);
  operation_ = nullptr;
}

void Builder::trash_temps() {
  note("trash the temporaries");
  for (const Reg temp : options_.temps) move(temp, kTrash);
  clobbers_ = clobbers_ | temp_set_;
}

void Builder::apply_filter() {
  const auto take = [](OpList& list, std::size_t first) {
    const std::span<const Op> ops = list.from(first);
    std::vector<Op> taken(ops.begin(), ops.end());
    list.truncate(first);
    return taken;
  };
  std::vector<Op> hot = take(ops_, 0);
  std::vector<Op> cold = take(cold_, cold_at_open_);
  filter_(hot, cold);
  ops_.append(hot);
  cold_.append(cold);
}

void Builder::keep_cold_paths() {
  const std::size_t owner = map_.ranges.size() - 1;
  if (cold_ranges_.empty() || cold_owner_ != owner) {
    CodeRange& range = cold_ranges_.emplace_back(map_.ranges[owner]);
    range.name += CodeRange::kColdSuffix;
    range.begin = backend_->new_mark();
    range.body = Op::kNoMark;
    cold_owner_ = owner;
    cold_.push({.code = OpCode::kMark, .mark = range.begin});
    const std::span<Op> ops = cold_.from(cold_at_open_);
    std::ranges::rotate(ops, ops.end() - 1);
  }
  if (cold_.size() >= kColdListOps) {
    std::swap(cold_, earlier_cold_.emplace_back(kColdListOps + OpList::kFirstCapacity));
  }
}

void Builder::review_last_op() {
  Op op = ops_.pop();
  if (lacks_base(op)) refuse_operation("needs a thread register");
  if (lacks_label(op)) refuse_operation("no label is given");
  if (may_need_scratch(op) && !op.scratch.is_valid() && backend_->needs_scratch(op)) {
    const Temp scratch(*this);
    op.scratch = scratch;
  }
  operation_ != nullptr ? ops_.push(op) : backend_->lower({&op, 1});
}

void Builder::close_cold_path(std::size_t first) {
  if (operation_ == nullptr) fatal("a cold path was built outside an operation");
  cold_.append(ops_.from(first));
  ops_.truncate(first);
}

std::uint32_t Builder::mark_here() {
  const std::uint32_t mark = backend_->new_mark();
  emit({.code = OpCode::kMark, .mark = mark});
  return mark;
}

void Builder::annotate(std::string text) {
  map_.annotations.push_back({mark_here(), std::move(text)});
}

// ---- Calls of the runtime

const Entry& Builder::entry(EntryId id) const {
  static constexpr std::array kMembers = {&Entries::satb_queue_full,
                                          &Entries::card_queue_full,
                                          &Entries::object_size,
                                          &Entries::is_fresh,
                                          &Entries::fail,
                                          &Entries::allocate_instance,
                                          &Entries::allocate_array,
                                          &Entries::clone,
                                          &Entries::safepoint};
  return vm().entries.*kMembers.at(static_cast<std::size_t>(id));
}

namespace {

WEIR_ALWAYS_INLINE Op slow_call_op(Builder& builder, EntryId id, Reg result, Operand first,
                                   Reg second) {
  const Address address = builder.entry(id).address;
  if (!address) builder.refuse_operation("the config has no ", name_of(id), " entry");
  builder.note("call ", name_of(id), " at ", Hex{address.bits()}, ", keeping every register");
  return {.code = OpCode::kSlowCall,
          .index = static_cast<std::uint8_t>(id),
          .dst = result,
          .a = second,
          .b = first,
          .mem = builder.thread_field(0)};
}

}  // namespace

void Builder::slow_call(EntryId id, Reg result, Operand first) {
  emit(slow_call_op(*this, id, result, first, {}));
}

void Builder::collecting_call(EntryId id, const Safepoint& at, Reg result, Operand first,
                              Reg second) {
  emit_at_safepoint(slow_call_op(*this, id, result, first, second), at);
}

void Builder::emit_at_safepoint(Op call, const Safepoint& at) {
  check_safepoint(*this, at, call);
  call.mark = backend_->new_mark();
  StackMap& map = map_.add_stack_map(call.mark, at);
  const bool keeps_thread =
      call.code == OpCode::kSlowCall || target().callee_saved.contains(thread());
  if (keeps_thread && !virtual_registers_) map.thread_register = thread();
  emit(call);
}

void Builder::fail(Failure failure) {
  if (vm().entries.fail.address) {
    slow_call(EntryId::kFail, {}, static_cast<std::uint64_t>(failure));
  }
  emit({.code = OpCode::kTrap});
}

// ---- Ranges and finishing

void Builder::begin_range(std::string name, std::optional<FrameLayout> frame, bool is_mapped) {
  if (frame) backend_->start_noting_steps();
  map_.ranges.push_back({.name = std::move(name),
                         .begin = mark_here(),
                         .body = Op::kNoMark,
                         .frame = std::move(frame),
                         .is_mapped = is_mapped});
}

void Builder::begin_unnamed_range() { begin_range(kUnnamed); }

void Builder::end_prologue() { map_.ranges.back().body = mark_here(); }

// The next range's unwind rows start in this one's last byte, which must therefore be no part of a
// call that never returns.
void Builder::pad_range_end() {
  if (!map_.ranges.back().frame || backend_->is_at_dead_end()) return;
  backend_->encoder().embed(target_.no_op);
  backend_->note_dead_end();
}

void Builder::flush_cold_paths() {
  if (cold_ranges_.empty()) return;
  if (operation_ != nullptr) fatal("cold paths were flushed inside an operation");
  pad_range_end();
  CodeRange current = map_.ranges.back();
  std::vector<OpList> waiting = std::exchange(earlier_cold_, {});
  waiting.push_back(std::exchange(cold_, OpList()));
  std::ranges::move(cold_ranges_, std::back_inserter(map_.ranges));
  cold_ranges_.clear();
  for (OpList& ops : waiting) backend_->lower(ops.from(0));
  backend_->note_dead_end();
  begin_range(std::move(current.name), std::move(current.frame), current.is_mapped);
}

void Builder::emit_thunk(EntryId id, std::int32_t site_bytes) {
  build_thunk(*this, id, site_bytes);
  thunk_emitted_[static_cast<std::size_t>(id)] = true;
}

void Builder::flush_thunks() {
  std::optional<CodeRange> current;
  const auto leave_range = [&] {
    if (!current) current = map_.ranges.back();
    pad_range_end();
  };
  for (std::size_t i = 0; i < kEntryCount; i++) {
    const auto id = static_cast<EntryId>(i);
    if (thunk_emitted_[i] || !backend_->used_thunk(id).is_valid()) continue;
    if (links_.shares_thunks()) {
      links_.share_thunk(*this, id);
      thunk_emitted_[i] = true;
    } else {
      leave_range();
      emit_thunk(id, backend_->site_bytes());
    }
  }
  // A register allocator cannot have data in the middle of a function.
  if (links_.has_waiting_sites() && !(virtual_registers_ && function_)) {
    leave_range();
    links_.emit_sites(*this);
  }
  if (current) begin_range(std::move(current->name), std::move(current->frame), current->is_mapped);
}

void Builder::check_flushed() const {
  bool waiting = !cold_ranges_.empty() || links_.has_waiting_sites();
  for (std::size_t i = 0; i < kEntryCount; i++) {
    waiting |= backend_->used_thunk(static_cast<EntryId>(i)).is_valid() && !thunk_emitted_[i];
  }
  if (waiting) refuse_operation("cold paths are waiting: call flush_cold_paths() first");
}

CodeInfo Builder::info() {
  check_flushed();
  CodeInfo info = map_.resolve(*backend_);
  info.fingerprint = config_.fingerprint();
  info.links = links_.resolve(*this);
  return info;
}

}  // namespace weir::detail
