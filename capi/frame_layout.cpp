#include "capi/frame_layout.h"

#include <cstdlib>

#include "weir/detail/isa_traits.h"
#include "weir/detail/limits.h"

namespace weir::capi {
namespace {

using detail::FrameStep;
using detail::kHostTraits;

constexpr weir_frame_state kStateAtEntry = {kHostTraits.sp.id(), kHostTraits.pushed_return_bytes(),
                                            -kHostTraits.pushed_return_bytes()};

std::span<const weir_saved_register> saved_of(const weir_frame_state& state) {
  return list(state.saved, state.saved_count, "a frame state's saved");
}

bool is_vector(std::uint32_t reg) { return reg >= WEIR_VECTOR; }
Reg number_of_register(std::uint32_t reg) { return Reg(is_vector(reg) ? reg - WEIR_VECTOR : reg); }

// From the CFA, or 0 if the register still has its caller's value.
std::int32_t place_of(const weir_frame_state& state, std::uint32_t reg) {
  const auto saved = saved_of(state);
  const auto found = std::ranges::find(saved, reg, &weir_saved_register::reg);
  return found != saved.end() ? found->offset : 0;
}

class LayoutChecker {
 public:
  explicit LayoutChecker(const CodeRange& range) : range_(range) {}

  void check_at_calls(const weir_frame_state& state) const {
    check(state);
    if (state.return_address_offset == 0) refuse("does not say where its return address is");
    if (state.cfa_register != kHostTraits.sp.id()) check_base(state, state.cfa_register);
  }

  // A callee may change any other, and the frame's caller needs its own value back.
  void check_base(const weir_frame_state& state, std::uint32_t reg) const {
    if (reg >= kHostTraits.register_count || !kHostTraits.callee_saved.contains(Reg(reg)))
      refuse("counts from register ", reg, ", which is neither sp nor callee-saved");
    if (place_of(state, reg) == 0) refuse("counts from register ", reg, ", but does not save it");
  }

  void check_rows(std::span<const weir_unwind_row> rows) const {
    std::uint32_t least = 0;
    for (const weir_unwind_row& row : rows) {
      if (row.offset < least || row.offset >= range_.end - range_.begin)
        refuse("has a row at offset ", row.offset, ", which is out of order or outside the range");
      check(row.state);
      least = row.offset + 1;
    }
  }

 private:
  [[noreturn]] void refuse(const auto&... what) const {
    detail::refuse("the layout of code range '", range_.name, "' ", what...);
  }

  void check_place(std::int32_t offset) const {
    if (offset >= 0 || offset % 8 != 0 || -std::int64_t{offset} > detail::kMaxFrameBytes)
      refuse("saves a word at CFA + ", offset,
             ", which is no aligned word in the MiB below the CFA");
  }

  void check(const weir_frame_state& state) const {
    if (state.cfa_register >= kHostTraits.register_names.size())
      refuse("counts from register ", state.cfa_register, ", which does not exist");
    if (state.cfa_offset < 0 || state.cfa_offset % 8 != 0 ||
        std::int64_t{state.cfa_offset} > detail::kMaxFrameBytes)
      refuse("has the cfa_offset ", state.cfa_offset,
             ", which is no multiple of 8 from 0 to 1 MiB");
    if (state.return_address_offset != 0 || !kHostTraits.link.is_valid())
      check_place(state.return_address_offset);

    const auto all = saved_of(state);
    for (const auto [reg, offset] : all) {
      const Reg number = number_of_register(reg);
      if (is_vector(reg) ? number.id() >= kHostTraits.vector_register_count
                         : reg >= kHostTraits.register_count || number == kHostTraits.sp ||
                               number == kHostTraits.link)
        refuse("saves register ", reg, ", which is sp, the link register, or none at all");
      check_place(offset);
      if (std::ranges::count(all, reg, &weir_saved_register::reg) > 1)
        refuse("saves register ", reg, " twice");
      if (std::ranges::count(all, offset, &weir_saved_register::offset) > 1 ||
          offset == state.return_address_offset)
        refuse("saves two words at CFA + ", offset);
    }
  }

  const CodeRange& range_;
};

// A step counts from the byte before its offset (see unwind_rows.h), and a row from its own.
void add_change(const weir_frame_state& from, const weir_frame_state& to, std::uint32_t offset,
                std::vector<detail::PlacedStep>& steps) {
  const auto add = [&](FrameStep step) { steps.push_back({offset + 1, step}); };
  const auto move = [&](Reg reg, bool is_fp, std::int32_t before, std::int32_t after) {
    if (before == after) return;
    add(after != 0 ? FrameStep::save(reg, after, is_fp) : FrameStep::restore(reg, is_fp));
  };
  if (from.cfa_register != to.cfa_register || from.cfa_offset != to.cfa_offset) {
    add(FrameStep::rebase(Reg(from.cfa_register), Reg(to.cfa_register),
                          to.cfa_offset - from.cfa_offset));
  }
  move(Reg(kHostTraits.dwarf.return_address), false, from.return_address_offset,
       to.return_address_offset);
  for (const auto [reg, before] : saved_of(from)) {
    if (place_of(to, reg) == 0) move(number_of_register(reg), is_vector(reg), before, 0);
  }
  for (const auto [reg, after] : saved_of(to))
    move(number_of_register(reg), is_vector(reg), place_of(from, reg), after);
}

}  // namespace

std::optional<weir_frame_layout> given_layout(const weir_code& code, std::size_t index) {
  if (code.layouts == nullptr || code.layouts[index] == nullptr) return std::nullopt;
  return current(code.layouts[index], "a layout");
}

FrameLayout frame_layout_of(const weir_frame_layout& layout, const CodeRange& range) {
  const weir_frame_state& state = layout.at_calls;
  const LayoutChecker checker(range);
  checker.check_at_calls(state);
  checker.check_rows(list(layout.rows, layout.row_count, "a layout's rows"));

  FrameLayout frame{Reg(state.cfa_register), state.cfa_offset, state.return_address_offset};
  for (const auto [reg, offset] : saved_of(state)) {
    frame.spills.push_back(
        {static_cast<std::uint8_t>(number_of_register(reg).id()), is_vector(reg), offset});
  }
  if (layout.locals_register != 0 && layout.locals_register != kHostTraits.sp.id()) {
    const std::uint32_t reg = saturated(layout.locals_register);
    checker.check_base(state, reg);
    frame.locals_register = Reg(reg);
  }
  return frame;
}

void add_row_steps(const weir_frame_layout& layout, std::uint32_t range_begin,
                   const CodeRange& piece, std::vector<detail::PlacedStep>& steps) {
  const std::span rows(layout.rows, layout.row_count);
  auto row =
      std::ranges::upper_bound(rows, piece.begin - range_begin, {}, &weir_unwind_row::offset);
  const weir_frame_state* state = rows.empty() ? &layout.at_calls : &kStateAtEntry;
  if (row != rows.begin()) state = &std::prev(row)->state;

  steps.push_back({piece.begin, FrameStep::enter()});
  add_change(kStateAtEntry, *state, piece.begin, steps);
  for (; row != rows.end() && range_begin + row->offset < piece.end; ++row)
    add_change(*std::exchange(state, &row->state), row->state, range_begin + row->offset, steps);
}

}  // namespace weir::capi
