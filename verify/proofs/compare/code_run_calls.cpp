// The code's calls of the runtime, which does all that a C function may.
#include <algorithm>
#include <array>
#include <cstddef>

#include "verify/proofs/compare/code_run.h"
#include "weir/detail/frame_record.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

// Gives the address that the entry returns to.
Term CodeRun::call(Address target) {
  // Such a branch gets there only from where the code is taken to lie.
  if (program_.executor().form_at(instruction_pc_).ends_with(" i"))
    throw Disagreement{{here() + " leaves the code by a relative branch"}};

  const Term back = pop_return_address();
  if (subject_.check_facts && writes_slot(subject_.stub.recipe) && target &&
      target == spec_.entries.is_fresh.address) {
    answer_is_fresh();
    return back;
  }

  const ExpectedCall& wanted = compare_call(target);
  const EntryInfo& info = info_of(wanted.entry);
  if (info.may_collect) subject_.is_weirs ? collect() : check_foreign_frame();
  const std::string when = detail::concat("at the call of ", info.name, ", ");
  compare_memory(wanted.memory, when, info.may_collect);
  compare_callers_stack(when);
  memory_.begin_next_epoch();
  reloads_.start_afresh();
  trash_registers(wanted.entry);
  cpu_[abi_.result] = wanted.result;
  return back;
}

// The interpreter path checks no facts, so it has no such call.
void CodeRun::answer_is_fresh() {
  std::array arguments{scenario_.thread(), scenario_.card_place()};
  if (!spec_.entries.is_fresh.thread_first) std::swap(arguments[0], arguments[1]);
  compare_arguments(EntryId::kIsFresh, arguments);
  trash_registers(EntryId::kIsFresh);
  const Term answer = cpu_[abi_.result];
  cpu_[abi_.result] = select(equal(answer, 0), constant(1), answer);
}

void CodeRun::compare_arguments(EntryId entry, std::span<const Term> wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    require_equal(cpu_[abi_.arguments.at(i)], wanted[i],
                  [&] { return detail::concat("argument ", i + 1, " of ", info_of(entry).name); });
  }
}

const ExpectedCall& CodeRun::compare_call(Address target) {
  const auto is_target = [&](const EntryInfo& info) {
    return target && (spec_.entries.*info.entry).address == target;
  };
  const auto called = std::ranges::find_if(kEntryInfos, is_target);
  if (called == kEntryInfos.end()) {
    throw Disagreement{{detail::concat(here(), " goes to ", detail::hex(target.bits()),
                                       ", which is no entry of the runtime, and not its caller")}};
  }
  if (memory_.epoch() == expected_.calls.size())
    throw Disagreement{{detail::concat("the code calls ", called->name, ", but should not")}};
  const ExpectedCall& wanted = expected_.calls[memory_.epoch()];
  const EntryInfo& info = info_of(wanted.entry);
  if (!is_target(info)) {
    throw Disagreement{
        {detail::concat("the code calls ", called->name, ", but should call ", info.name)}};
  }

  compare_arguments(wanted.entry, wanted.arguments);
  return wanted;
}

// Leaves the stack pointer as it will be after the call.
Term CodeRun::pop_return_address() {
  if (abi_.link.is_valid()) return cpu_[abi_.link];
  const Term back = stack_.load(sp_offset(), 8);
  cpu_[abi_.sp] = cpu_[abi_.sp] + 8;
  return back;
}

void CodeRun::trash_registers(EntryId entry) {
  const EntryInfo& info = info_of(entry);
  const auto complain = [&](const char* how) {
    throw Disagreement{{detail::concat("the code calls ", info.name, how)}};
  };
  if (path_.decide(~is_aligned(cpu_[abi_.sp], 16))) complain(" with a misaligned stack");
  if (sp_offset() > stack_.kept_offset()) complain(" with the caller's data below sp");
  stack_.forget_below(sp_offset());
  ++changes_;

  const Cpu& garbage = program_.unknown_cpu(++call_count_);
  for (const Reg reg : members_of(abi_.caller_saved)) cpu_[reg] = garbage[reg];
  for (std::size_t i = 0; i < cpu_.lanes.size(); ++i) {
    const auto [vector, lane] = std::div(static_cast<int>(i), cpu_.unit.lanes);
    if (lane != 0 || !abi_.half_kept_vectors.contains(Reg(static_cast<std::uint32_t>(vector))))
      cpu_.lanes[i] = garbage.lanes[i];
  }
  cpu_.masks = garbage.masks;
  cpu_.flags = garbage.flags;
  cpu_.reservation = {};
  if ((spec_.entries.*info.entry).uses_floating_point) cpu_.x87 = garbage.x87;
}

// ---- A collection

void CodeRun::check_frame_sp(Term sp, const char* name) {
  if (subject_.linkage == Linkage::kInline)
    return require_equal(sp, entry_[abi_.sp], [name] { return name; });
  if (const auto offset = stack_.offset_of(sp); !offset || *offset < sp_offset() || *offset > 0)
    throw Disagreement{{detail::concat(name, " is not in the code's frame")}};
}

void CodeRun::check_stack_map(Term pc, const char* where) {
  const std::uint64_t offset = path_.pin(pc) - Program::kOrigin;
  const auto lists_the_live_registers = [&](const StackMap& map) {
    RegSet listed;
    for (const Location& location : map.refs) listed.add(location.reg);
    return map.return_offset == offset && listed == subject_.live;
  };
  if (std::ranges::any_of(subject_.sample.info.stack_maps, lists_the_live_registers)) return;
  throw Disagreement{
      {detail::concat("the pc in ", where, " has no stack map of the live registers")}};
}

// A user's code need not show its frame, and the interpreter path does not. If it does, it has no
// stack map to be judged by.
void CodeRun::check_foreign_frame() {
  const auto changed = [&](OptionalOffset offset) -> std::optional<Term> {
    if (!offset) return {};
    const Place field = scenario_.thread_field(*offset);
    const Term word = memory_.cell(field);
    if (path_.implies(equal(word, areas_.initial(field, 0)))) return {};
    return word;
  };
  if (const auto sp = changed(spec_.anchor_sp_offset)) check_frame_sp(*sp, "the sp in the anchor");
  if (const auto fp = changed(spec_.anchor_fp_offset); fp && *fp != entry_[abi_.fp])
    check_frame_sp(*fp, "the frame pointer in the anchor");
  if (const auto pc = changed(spec_.anchor_pc_offset); pc && *pc != return_address_) {
    if (path_.decide(~below(*pc - Program::kOrigin, subject_.sample.bytes.size())))
      throw Disagreement{{"the pc in the anchor is neither in the code nor its return address"}};
  }
  if (changed(spec_.frame_link_offset))
    throw Undecided{"the code links a frame record, which only its stack map could justify"};
}

// Finds the emitted frame as a collector would, and moves what is live in it to anywhere.
void CodeRun::collect() {
  const auto thread_word = [&](std::int32_t offset) {
    return memory_.cell(scenario_.thread_field(offset));
  };
  if (spec_.anchor_sp_offset)
    check_frame_sp(thread_word(*spec_.anchor_sp_offset), "the sp in the anchor");
  if (spec_.anchor_pc_offset) check_stack_map(thread_word(*spec_.anchor_pc_offset), "the anchor");
  const bool keeps_fp = subject_.linkage == Linkage::kInline && subject_.result != abi_.fp &&
                        !subject_.clobbers.contains(abi_.fp);
  if (spec_.anchor_fp_offset && keeps_fp) {
    require_equal(thread_word(*spec_.anchor_fp_offset), kept_[abi_.fp.id()],
                  [] { return "the frame pointer in the anchor"; });
  }
  if (!spec_.frame_link_offset) return;

  using detail::FrameRecord;
  const auto record = stack_.offset_of(thread_word(*spec_.frame_link_offset));
  if (!record || *record < sp_offset() || *record >= stack_.kept_offset())
    throw Disagreement{{"the code makes a call that may collect without a frame record"}};
  const auto in_record = [&](std::size_t offset) { return *record + std::int64_t(offset); };
  const auto word = [&](std::size_t offset) { return stack_.load(in_record(offset), 8); };

  require_equal(word(offsetof(FrameRecord, previous)),
                areas_.initial(scenario_.thread_field(*spec_.frame_link_offset), 0),
                [] { return "the link in the frame record"; });
  check_frame_sp(word(offsetof(FrameRecord, sp)), "the sp in the frame record");
  check_stack_map(word(offsetof(FrameRecord, pc)), "the frame record");
  for (const Reg reg : members_of(subject_.live)) {
    const std::size_t offset = sizeof(FrameRecord) + std::size_t{8} * reg.id();
    const std::string name = name_of(subject_.isa, reg);
    require_equal(word(offset), kept_[reg.id()], [&] { return name + " in the frame record"; });
    kept_[reg.id()] = variable(detail::concat(name, " after collection ", memory_.epoch()));
    stack_.store(in_record(offset), kept_[reg.id()]);
  }
}

}  // namespace weir::testing::proofs
