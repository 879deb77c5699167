#include "jit/code/unwind_rows.h"

#include <algorithm>
#include <span>

#include "jit/code/call_frame_program.h"

namespace weir::detail {
namespace {

// Never 0, which is the digest of no rows.
std::uint64_t digest_of(const CodeRange& range) {
  constexpr std::uint64_t kOddMultiplier = 0x9e37'79b9'7f4a'7c15;
  std::uint64_t digest = 0;
  const auto mix = [&](std::int64_t number) {
    digest = (digest ^ digest >> 32 ^ static_cast<std::uint64_t>(number)) * kOddMultiplier;
  };
  const FrameLayout& frame = *range.frame;
  mix(range.end - range.begin);
  mix(range.body - range.begin);
  mix(frame.cfa_register.id());
  mix(frame.cfa_offset);
  mix(frame.return_pc_offset.value_or(0));
  for (const FrameLayout::Spill& spill : frame.spills) {
    mix(2 * spill.reg + (spill.is_fp ? 1 : 0));
    mix(spill.offset);
  }
  return digest | 1;
}

// Where two ranges meet, kEnter belongs to the second and every other step to the first.
std::uint64_t half_offset(const PlacedStep& placed) {
  return 2 * std::uint64_t{placed.offset} + (placed.step.kind == FrameStep::Kind::kEnter ? 1 : 0);
}

class RowWriter {
 public:
  RowWriter(const IsaTraits& isa, const CodeRange& range)
      : isa_(isa), range_(range), frame_(*range.frame), program_(out_, isa) {}

  UnwindRows write(std::span<const PlacedStep> steps) {
    // With no frame to speak of, the state is a function's first from start to end.
    const bool is_bare = frame_.cfa_register == isa_.sp && frame_.spills.empty() &&
                         frame_.cfa_offset == isa_.pushed_return_bytes();
    const bool is_entered = !steps.empty() && steps.front().step.kind == FrameStep::Kind::kEnter;
    const bool is_entry = is_bare || is_entered;
    // The offset of the instruction that the current row is for.
    std::uint32_t current = range_.begin;
    if (is_entry) {
      current++;
      cfa_offset_ = isa_.pushed_return_bytes();
    } else {
      resume_frame();
    }
    for (const auto& [offset, step] : steps.subspan(is_entered ? 1 : 0)) {
      if (offset == range_.end && !range_.unwind.has_last_byte) break;
      program_.advance(offset - current);
      current = offset;
      apply(step);
    }
    return {out_.bytes(), is_entry, range_.unwind.has_last_byte, digest_of(range_)};
  }

 private:
  void resume_frame() {
    cfa_register_ = frame_.cfa_register;
    cfa_offset_ = frame_.cfa_offset;
    program_.define_frame(frame_);
  }

  void apply(const FrameStep& step) {
    using enum FrameStep::Kind;
    switch (step.kind) {
      case kEnter:
        return;
      case kRebase:
        if (cfa_register_ != step.reg) return;
        cfa_register_ = step.to;
        cfa_offset_ += step.bytes;
        return program_.define_cfa(cfa_register_, cfa_offset_);
      case kSave:
        return program_.save(step.reg, step.is_fp, step.bytes);
      case kRestore:
        return program_.restore(step.reg, step.is_fp);
      case kSaveLink:
        if (!frame_.return_pc_offset) program_.save(isa_.link, false, step.bytes);
        return;
      case kRestoreLink:
        if (!frame_.return_pc_offset) program_.restore(isa_.link, false);
        return;
      case kLeave:
        return resume_frame();
    }
  }

  const IsaTraits& isa_;
  const CodeRange& range_;
  const FrameLayout& frame_;
  ByteWriter out_;
  CallFrameProgram program_;
  Reg cfa_register_ = isa_.sp;
  std::int32_t cfa_offset_ = 0;
};

}  // namespace

void add_unwind_rows(CodeInfo& info, std::vector<PlacedStep> steps) {
  if (!std::ranges::is_sorted(steps, {}, half_offset)) {
    // Not std::stable_sort, which would carry on after a failed allocation.
    std::vector<std::pair<std::uint64_t, const PlacedStep*>> order;
    order.reserve(steps.size());
    for (const PlacedStep& step : steps) order.emplace_back(half_offset(step), &step);
    std::ranges::sort(order);
    std::vector<PlacedStep> sorted;
    sorted.reserve(steps.size());
    for (const auto& [place, step] : order) sorted.push_back(*step);
    steps = std::move(sorted);
  }
  const auto after = [&](std::uint32_t offset) {
    return std::ranges::upper_bound(steps, 2 * std::uint64_t{offset}, {}, half_offset);
  };
  for (CodeRange& range : info.ranges) {
    if (!range.frame) continue;
    range.unwind =
        RowWriter(traits_of(info.isa), range).write({after(range.begin), after(range.end)});
  }
}

bool has_unwind_rows(const CodeRange& range) {
  return range.frame && range.unwind.digest == digest_of(range);
}

}  // namespace weir::detail
