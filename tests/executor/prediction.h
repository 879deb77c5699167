// What the executor says that a Snapshot's code does.
#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "snapshot.h"
#include "verify/proofs/machine/executor.h"
#include "weir/detail/message.h"

namespace weir::executor_test {

using namespace testing::proofs;

// Negative, zero, carry and overflow.
inline std::array<int, 4> flag_bits(Isa isa) {
  return isa == Isa::kX64 ? std::array{7, 6, 0, 11} : std::array{31, 30, 29, 28};
}

inline Flags flags_in(Isa isa, std::uint64_t bits) {
  const auto flag = [&](std::size_t i) { return constant(bits >> flag_bits(isa)[i], 1); };
  return Flags::of(flag(0), flag(1), isa == Isa::kX64 ? flag(2) : ~flag(2), flag(3));
}

inline std::array<Term, 7> all_of(const Flags& f) {
  return {f.negative, f.zero, f.below, f.overflow, f.less, f.greater, f.above};
}

// Thrown for an access outside the data page.
struct Stray {
  Term address;
};

// The executor runs on variables, and each decision is taken as the snapshot's numbers say. Those
// registers and loads that are chosen as constants also test how terms are folded.
class Prediction : public Environment {
 public:
  struct Choices {
    RegSet constants;
    bool loads_constants = false;
    bool exclusive_store_succeeds = true;
  };

  Prediction(Isa isa, const Cpu& unknowns, const Snapshot& before, const Choices& choices)
      : cpu(unknowns), data(before.data), choices_(choices) {
    for (std::uint32_t id = 0; id < cpu.general.size(); id++) {
      model[cpu[Reg(id)]] = before.general[id];
      if (choices.constants.contains(Reg(id))) cpu[Reg(id)] = constant(before.general[id]);
    }
    for (std::size_t i = 0; i < 4; i++)
      model[all_of(cpu.flags)[i]] = all_of(flags_in(isa, before.flags))[i].number();
    cpu.pc = kStart;
  }

  // Up to the first instruction that is not followed by the next.
  Step run(Executor& executor, std::uint32_t code_bytes) {
    for (;;) {
      last_pc = cpu.pc;
      Step step = executor.step(cpu, *this);
      const bool goes_on =
          step.kind == Step::Kind::kNext && cpu.pc == last_pc + executor.size_at(last_pc);
      if (!goes_on || cpu.pc == kStart + code_bytes) return step;
    }
  }

  std::uint64_t value(Term term) const { return evaluate(term, model); }

  Term load(const Access& access) override {
    std::uint64_t bits = 0;
    std::memcpy(&bits, place_of(access), std::size_t(access.bytes));
    if (choices_.loads_constants) return constant(bits, 8 * access.bytes);
    const Term loaded = variable(detail::concat("load ", accesses.size()), 8 * access.bytes);
    model[loaded] = bits;
    return loaded;
  }
  void store(const Access& access, Term term) override {
    if (term.width() != 8 * access.bytes) detail::refuse("a store's value has another size");
    const std::uint64_t bits = value(term);
    std::memcpy(place_of(access), &bits, std::size_t(access.bytes));
    computed.push_back(term);
  }
  void fence(Fence) override {}
  bool decide(Term condition) override {
    computed.push_back(condition);
    return value(condition) != 0;
  }
  bool exclusive_store_succeeds() override { return choices_.exclusive_store_succeeds; }

  Cpu cpu;
  std::array<std::uint8_t, kPageBytes> data;
  Model model;
  std::uint64_t last_pc = 0;
  std::vector<Access> accesses;
  std::vector<Term> computed;  // what was stored or decided

 private:
  std::uint8_t* place_of(const Access& access) {
    const std::uint64_t offset = value(access.address) - kDataPage;
    if (offset > kPageBytes - std::uint64_t(access.bytes)) throw Stray{access.address};
    accesses.push_back(access);
    return &data[offset];
  }

  Choices choices_;
};

}  // namespace weir::executor_test
