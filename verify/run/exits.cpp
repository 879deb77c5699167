#include "verify/run/exits.h"

#include <algorithm>

#include "stubs/builder.h"
#include "verify/generate/random_case.h"

namespace weir::testing {
namespace {

using detail::Op;
using detail::OpCode;

bool is_branch(const Op& op) { return op.code == OpCode::kBranch || op.code == OpCode::kBranchMem; }

// Branch n sets probe 2n if it falls through, and probe 2n + 1 if it is taken.
void add_probes(detail::Builder& builder, std::vector<Op>& ops, std::int32_t& next_offset) {
  const auto probe = [&](std::int32_t offset) {
    return Op{.code = OpCode::kStore, .bytes = 1, .b = 1, .mem = builder.thread_field(offset)};
  };
  std::vector<Op> probed;
  for (const Op& op : ops) {
    probed.push_back(op);
    if (!is_branch(op)) continue;
    const Label not_taken = builder.new_label();
    probed.back().cond = negate(op.cond);
    probed.back().label = not_taken;
    probed.insert(probed.end(), {probe(next_offset + 1),
                                 {.code = OpCode::kJump, .label = op.label},
                                 {.code = OpCode::kBind, .label = not_taken},
                                 probe(next_offset)});
    next_offset += 2;
  }
  ops = std::move(probed);
}

}  // namespace

Rewrite collect_branches(BranchNames& names) {
  return [&names](detail::Builder&, std::vector<Op>& hot, std::vector<Op>& cold) {
    for (const std::vector<Op>* ops : {&hot, &cold}) {
      for (const Op& op : *ops) {
        if (is_branch(op)) names.emplace_back(op.name != nullptr ? op.name : "unnamed");
      }
    }
  };
}

ExitLedger::Key ExitLedger::key(const Sandbox& sandbox, const Specimen& specimen,
                                std::string_view name, bool is_taken_side) {
  return {specimen.stub.recipe, specimen.assembler, sandbox.spec().barrier, name, is_taken_side};
}

void ExitLedger::require(const Sandbox& sandbox, const Specimen& specimen,
                         const BranchNames& names) {
  for (const std::string_view name : names) {
    for (const bool is_taken_side : {false, true}) {
      const Key wanted = key(sandbox, specimen, name, is_taken_side);
      if (entries_.contains(wanted)) continue;
      const Exit exit{specimen.stub.recipe, specimen.assembler, sandbox.spec().barrier,
                      std::string(name), is_taken_side};
      entries_.emplace(wanted, Entry{exit, sandbox.spec(), specimen});
    }
  }
}

bool ExitLedger::misses_any(const Sandbox& sandbox, const Specimen& specimen,
                            const BranchNames& names) const {
  const auto is_missed = [&](std::string_view name, bool is_taken_side) {
    const auto found = entries_.find(key(sandbox, specimen, name, is_taken_side));
    return found != entries_.end() && !found->second.exit.was_reached;
  };
  return std::ranges::any_of(names, [&](std::string_view name) {
    return is_missed(name, false) || is_missed(name, true);
  });
}

void ExitLedger::probe(Runner& runner, const Sandbox& sandbox, const Specimen& specimen,
                       const BranchNames& names, std::uint64_t seed, std::uint64_t count) {
  if (2 * names.size() > Sandbox::kProbeCount)
    detail::fatal("a recipe has more exits than the checker has probes");
  std::int32_t next_offset = sandbox.probe_offset;
  const Routine routine = build_routine(sandbox, runner.machine(), specimen,
                                        [&](detail::Builder& builder, auto& hot, auto& cold) {
                                          add_probes(builder, hot, next_offset);
                                          add_probes(builder, cold, next_offset);
                                        });

  const std::uint8_t* const probes =
      (sandbox.thread.address() + sandbox.probe_offset).as<std::uint8_t>();
  std::vector<std::uint8_t> was_set(2 * names.size());
  Random random(seed);
  for (std::uint64_t i = 0; i < count; ++i) {
    runner.run(routine, generate_case(routine.setting, random));
    for (std::size_t n = 0; n < was_set.size(); ++n) was_set[n] |= probes[n];
  }
  for (std::size_t n = 0; n < was_set.size(); ++n) {
    const auto found = entries_.find(key(sandbox, specimen, names[n / 2], n % 2 == 1));
    if (found == entries_.end()) continue;
    found->second.cases_probed += count;
    found->second.exit.was_reached |= was_set[n] != 0;
  }
}

std::vector<const ExitLedger::Entry*> ExitLedger::missed() const {
  std::vector<const Entry*> missed;
  for (const auto& [ignored, entry] : entries_) {
    if (!entry.exit.was_reached) missed.push_back(&entry);
  }
  return missed;
}

std::vector<Exit> ExitLedger::exits() const {
  std::vector<Exit> exits;
  exits.reserve(entries_.size());
  for (const auto& [ignored, entry] : entries_) exits.push_back(entry.exit);
  return exits;
}

}  // namespace weir::testing
