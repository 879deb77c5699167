// The thunks between emitted code and the runtime: one for each entry that a buffer calls, and the
// exit trampolines. SiteArea shows their frame.
#include <algorithm>
#include <cstddef>

#include "stubs/recipes.h"
#include "weir/detail/frame_record.h"

namespace weir::detail {
namespace {

// The heap reads a thunk's frame as an ExitTail.
static_assert(offsetof(ExitTail, result) == SiteArea::kFromThunkFp + SiteArea::kFirst &&
              offsetof(ExitTail, thread) == SiteArea::kFromThunkFp + SiteArea::kThread);

class Thunk {
 public:
  Thunk(Builder& builder, EntryId id, std::int32_t site_bytes)
      : b_(builder),
        id_(id),
        site_bytes_(site_bytes),
        target_(builder.target()),
        thread_(target_.thunk_temps[0]),
        temp_(target_.thunk_temps[1]) {}

  void emit() {
    const auto state = static_cast<std::uint8_t>(saved_state());
    b_.begin_range(concat("weir_thunk_", name_of(id_)), layout());
    b_.note("thunk for ", name_of(id_), ": save the registers");
    b_.bind(b_.backend().thunk(id_));
    b_.emit({.code = OpCode::kEnterThunk, .index = state});
    b_.end_prologue();
    b_.load(thread_, site(SiteArea::kThread));

    if (may_collect()) publish_frame();
    is_exit() ? call_site_callee() : call_entry();
    if (may_collect()) retract_frame();
    b_.note("restore the registers");
    b_.emit({.code = OpCode::kLeaveThunk, .index = state});
  }

 private:
  bool is_exit() const { return id_ >= EntryId::kExitTrampoline; }
  bool may_collect() const { return id_ >= EntryId::kAllocateInstance; }
  Saved saved_state() const {
    if (id_ == EntryId::kSwitchTrampoline) return Saved::kForSwitch;
    // The exit trampoline makes a plain C call, which keeps no vector.
    if (is_exit()) return Saved::kNoVectors;
    const bool saves_all = b_.entry(id_).uses_floating_point || b_.prefers_short_thunks();
    return saves_all ? Saved::kAllState : Saved::kVectors;
  }
  Mem site(std::int32_t offset) const { return {target_.fp, SiteArea::kFromThunkFp + offset}; }
  Mem saved(Reg reg) const {
    return {target_.fp, -8 * static_cast<std::int32_t>(target_.register_count - reg.id())};
  }
  Mem record(std::size_t offset) const {
    const auto from_registers = static_cast<std::int32_t>(sizeof(FrameRecord) - offset);
    return {target_.fp, saved(Reg(0)).displacement - from_registers};
  }
  Mem return_address() const { return {target_.fp, 8}; }
  Mem caller_sp() const { return site(site_bytes_); }

  // Its CFA lies above the site's area, which suits a caller whose frame was described by hand. The
  // unwind rows have the true one, since the caller's rows follow the site.
  FrameLayout layout() const {
    const std::int32_t cfa = caller_sp().displacement;
    FrameLayout frame{target_.fp, cfa, return_address().displacement - cfa, {}};
    for (std::uint32_t id = 0; id < target_.register_count; id++) {
      if (target_.callee_saved.contains(Reg(id))) {
        frame.spills.push_back(
            {static_cast<std::uint8_t>(id), false, saved(Reg(id)).displacement - cfa});
      }
    }
    if (const OptionalOffset link = b_.vm().frame_link_offset; link && may_collect()) {
      frame.record_link = Mem{target_.fp, *link};
    }
    return frame;
  }

  void copy(const Mem& to, const Mem& from) {
    b_.load(temp_, from);
    b_.store(to, temp_);
  }
  void store_address(const Mem& to, const Mem& place) {
    b_.address(temp_, place);
    b_.store(to, temp_);
  }

  void publish_frame() {
    const VmSpec& vm = b_.vm();
    b_.note("tell the runtime where the emitted frame is");
    if (vm.frame_link_offset) {
      const Mem link{thread_, *vm.frame_link_offset};
      copy(record(offsetof(FrameRecord, previous)), link);
      copy(record(offsetof(FrameRecord, pc)), return_address());
      store_address(record(offsetof(FrameRecord, sp)), caller_sp());
      store_address(link, record(0));
    }
    if (vm.anchor_pc_offset) copy({thread_, *vm.anchor_pc_offset}, return_address());
    if (vm.anchor_fp_offset) copy({thread_, *vm.anchor_fp_offset}, saved(target_.fp));
    if (vm.anchor_sp_offset) store_address({thread_, *vm.anchor_sp_offset}, caller_sp());
  }

  void retract_frame() {
    const VmSpec& vm = b_.vm();
    b_.note("the stack may have moved to another thread");
    b_.load(thread_, site(SiteArea::kThread));
    for (const OptionalOffset& offset :
         {vm.anchor_sp_offset, vm.anchor_fp_offset, vm.anchor_pc_offset}) {
      if (offset) b_.store({thread_, *offset}, 0);
    }
    if (vm.frame_link_offset) {
      copy({thread_, *vm.frame_link_offset}, record(offsetof(FrameRecord, previous)));
    }
  }

  void call_entry() {
    const Entry& entry = b_.entry(id_);
    const auto count = static_cast<std::size_t>(argument_count(id_));
    b_.move(target_.arguments[entry.thread_first ? 0 : count], thread_);
    for (std::size_t i = 0; i < count; i++) {
      b_.load(target_.arguments[entry.thread_first ? i + 1 : i],
              site(i == 0 ? SiteArea::kFirst : SiteArea::kSecond));
    }
    b_.emit({.code = OpCode::kCall, .b = entry.address});

    const bool allocates = id_ >= EntryId::kAllocateInstance && id_ <= EntryId::kClone;
    if (const OptionalOffset offset = b_.vm().result_offset; offset && allocates) {
      copy(site(SiteArea::kFirst), {thread_, *offset});
      b_.store({thread_, *offset}, 0);
    } else {
      b_.store(site(SiteArea::kFirst), target_.results[0]);
    }
  }

  // From the last to the first, so that sp never passes a guard page. The frame is reckoned from
  // fp.
  void copy_stack_arguments() {
    const Reg left_bytes = target_.stub_temps.back();
    // A Compiler's site does not lower sp: it has the area at sp, and the arguments above that.
    const std::int32_t first = site(std::max(site_bytes_, SiteArea::kBytes)).displacement;
    const Label next = b_.new_label();
    b_.note("copy the arguments on the stack, two at a time");
    b_.load(left_bytes, site(SiteArea::kSecond));
    b_.bind(next);
    b_.sub(target_.sp, target_.sp, 16);
    b_.sub(left_bytes, left_bytes, 16);
    for (const std::int32_t offset : {8, 0}) {
      copy({target_.sp, offset}, {target_.fp, first + offset, left_bytes});
    }
    b_.branch(left_bytes, Cond::kNotEqual, 0, next, "more arguments");
  }

  // The arguments are still in their registers, and the results go back to theirs. Nothing here
  // touches a vector register.
  void call_site_callee() {
    if (id_ == EntryId::kCopyingExitTrampoline) copy_stack_arguments();
    b_.load(temp_, site(SiteArea::kFirst));
    b_.emit({.code = OpCode::kCall, .b = temp_});
    if (saved_state() != Saved::kForSwitch) {
      for (const Reg result : target_.results) b_.store(saved(result), result);
    }
    b_.store(site(SiteArea::kFirst), target_.results[0]);  // for a frame that has been redirected
  }

  Builder& b_;
  EntryId id_;
  std::int32_t site_bytes_;
  const Target& target_;
  Reg thread_;
  Reg temp_;
};

}  // namespace

void build_thunk(Builder& b, EntryId id, std::int32_t site_bytes) {
  Thunk(b, id, site_bytes).emit();
}

}  // namespace weir::detail
