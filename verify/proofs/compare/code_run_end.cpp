// What is compared once the code has returned.
#include "verify/proofs/compare/code_run.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

// A cell that neither side wrote is the same unknown for both.
void CodeRun::compare_memory(const Memory& wanted, const std::string& when, bool may_locate_frame) {
  for (const Memory* side : {&wanted, &std::as_const(memory_)}) {
    for (const auto& written : side->written()) {
      const Place cell = written.first;
      const Area& area = areas_[cell.area];
      if (area.locates_frame && may_locate_frame) continue;
      require_equal(
          memory_.cell(cell), wanted.cell(cell), [&] { return when + areas_.name_of(cell); },
          area.content);
      if (!wanted.written().contains(cell)) check_spared_card(cell);
    }
  }
}

void CodeRun::compare_end() {
  if (memory_.epoch() < expected_.calls.size()) {
    throw Disagreement{
        {detail::concat("the code does not call ",
                        info_of(expected_.calls[memory_.epoch()].entry).name, ", but should")}};
  }
  compare_memory(expected_.memory, "", false);

  if (info_of(subject_.stub.recipe).has_result) {
    Term wanted = expected_.result;
    const bool marks_failure =
        subject_.linkage == Linkage::kInline && is_allocation(subject_.stub.recipe);
    if (marks_failure && path_.decide(equal(wanted, 0))) wanted = constant(kFailureMark);
    require_equal(cpu_[subject_.result], wanted, [] { return "the result"; });
  }
  compare_general_registers();
  compare_vectors();
  compare_callers_stack("");
  order_.on_return();
}

void CodeRun::compare_callers_stack(const std::string& when) {
  for (auto cell = stack_.cells().lower_bound(stack_.kept_offset()); cell != stack_.cells().end();
       ++cell) {
    const std::int64_t offset = cell->first;
    require_equal(cell->second, Stack::kept_cell(offset), [&] {
      return offset < 0 ? detail::concat(when, "the red zone at sp - ", -offset)
                        : detail::concat(when, "the caller's stack at sp + ", offset);
    });
  }
}

void CodeRun::compare_general_registers() {
  const bool has_result = info_of(subject_.stub.recipe).has_result;
  for (std::uint32_t id = 0; id < abi_.general_count; ++id) {
    const Reg reg(id);
    const bool may_change =
        subject_.clobbers.contains(reg) || (has_result && reg == subject_.result);
    if (may_change && reg != abi_.sp) continue;
    require_equal(cpu_[reg], kept_[id], [&] { return "register " + name_of(subject_.isa, reg); });
  }
}

void CodeRun::compare_vectors() {
  const bool is_c_function = subject_.linkage == Linkage::kCFunction;
  for (int vector = 0; vector < cpu_.unit.count; ++vector) {
    const bool is_half_kept =
        abi_.half_kept_vectors.contains(Reg(static_cast<std::uint32_t>(vector)));
    const int kept_lanes = !is_c_function ? cpu_.unit.lanes : is_half_kept ? 1 : 0;
    for (int lane = 0; lane < kept_lanes; ++lane) {
      require_equal(cpu_.lane(vector, lane), entry_.lane(vector, lane), [&] {
        return detail::concat("the word at byte ", 8 * lane, " of vector register ", vector);
      });
    }
  }
  if (is_c_function) return;
  for (std::size_t i = 0; i < cpu_.masks.size(); ++i)
    require_equal(cpu_.masks[i], entry_.masks[i],
                  [i] { return detail::concat("mask register k", i); });
  for (std::size_t i = 0; i < cpu_.x87.size(); ++i)
    require_equal(cpu_.x87[i], entry_.x87[i], [] { return "the x87 and MXCSR state"; });
}

}  // namespace weir::testing::proofs
