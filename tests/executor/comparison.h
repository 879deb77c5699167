// Runs one instruction on the executor and on a CPU, from a random state, and compares the two.
#pragma once

#include <csignal>
#include <optional>

#include "encodings.h"
#include "prediction.h"
#include "real_cpu.h"
#include "verify/proofs/terms/solver.h"

namespace weir::executor_test {

using detail::hex;

// Near a power of two, near its negative, or anything.
inline std::uint64_t edge_value(Random& random) {
  const std::uint64_t power = std::uint64_t{1} << random.pick(
                                  {0, 0, 5, 6, 7, 8, 15, 16, 31, 32, 63, random.between(0, 63)});
  const std::uint64_t near = power + random.below(3) - 1;
  return random.pick({near, near, 0 - near, random.bits() << 32 | (near & ones(32)), random.bits(),
                      random.bits()});
}

// By edx:eax, which the executor must know.
inline bool selects_components(const std::string& form) {
  return form.starts_with("xsave") || form.starts_with("xrstor");
}
inline constexpr RegSet kSelectors{Reg(0), Reg(2)};

class Comparison {
 public:
  Comparison(Isa isa, const VectorUnit& unit, const std::string& command, std::uint64_t seed)
      : isa_(isa), real_(command), random_(seed), unknowns_(Cpu::unknown(isa, unit, "")) {
    for (auto& vector : base_.vectors)
      std::ranges::generate(vector, [&] { return random_.bits(); });
    std::ranges::generate(base_.masks, [&] { return random_.bits(); });
    std::ranges::generate(base_.data, [&] { return std::uint8_t(random_.bits()); });
    // The default control words, and eight numbers of 80 bits. The CPU fills in the rest.
    base_.x87 = {0xff'0000'037f, 0, 0, 0x1f80};
    for (std::size_t i = 4; i < base_.x87.size(); i++)
      base_.x87[i] = i % 2 == 0 ? random_.bits() | 1ULL << 63 : 0x4000;
    base_.pc = kStart;
    base_.x87 = real_.run(base_).x87;
    each_vector_word(unknowns_, base_,
                     [](Term& term, std::uint64_t bits, const char*) { term = constant(bits); });
  }

  // The differences, if a state was found in which the code stays in its pages.
  std::optional<std::string> check(const std::string& form, const Bytes& instruction) {
    const Bytes code = with_prelude(form, aimed_at_data(form, instruction));
    Executor executor(isa_, code, kStart);
    for (int attempt = 0; attempt < 16; attempt++) {
      Snapshot before = random_state(code);
      Prediction::Choices choices{
          RegSet::from_mask(random_.pick({0U, 0U, ~0U, std::uint32_t(random_.bits())})),
          random_.one_in(4)};
      if (selects_components(form)) {
        before.general[0] = random_.bits() << 32 | 0xe7;
        before.general[2] = random_.bits() << 32;
        choices.constants = choices.constants | kSelectors;
      }
      if (!arrange(executor, before, form)) continue;

      const Snapshot after = real_.run(before);
      std::string differences = compare(executor, before, after, choices);
      if (!differences.empty() && is_exclusive_store(form)) {
        choices.exclusive_store_succeeds = false;
        differences = compare(executor, before, after, choices);
        failed_exclusive_stores++;
      }
      if (differences.empty()) return "";
      std::string text = executor.text_at(kStart + code.size() - instruction.size()) + ", as";
      for (const std::uint8_t byte : code) text += " " + hex(byte);
      return text + differences;
    }
    return {};
  }

  bool asks_z3 = false;  // whether it reads the terms as evaluate() does
  int z3_questions = 0;
  int failed_exclusive_stores = 0;

 private:
  static bool is_exclusive_store(const std::string& form) {
    return form.starts_with("stxr") || form.starts_with("stlxr");
  }

  template <class State, class Visit>
  static void each_vector_word(State& cpu, const Snapshot& snapshot, const Visit& visit) {
    const auto lanes = std::size_t(cpu.unit.lanes);
    for (std::size_t i = 0; i < cpu.lanes.size(); i++)
      visit(cpu.lanes[i], snapshot.vectors[i / lanes][i % lanes], "a lane");
    for (std::size_t i = 0; i < cpu.masks.size(); i++)
      visit(cpu.masks[i], snapshot.masks[i], "a mask");
    for (std::size_t i = 0; i < cpu.x87.size(); i++)
      visit(cpu.x87[i], snapshot.x87[i], "a word of x87");
  }

  // No register can steer an address that is relative to pc.
  Bytes aimed_at_data(const std::string& form, Bytes instruction) {
    const auto distance =
        std::uint32_t(kDataPage - kStart + 16 * random_.between<std::uint64_t>(8, 32));
    if (form == "ldr w, i" || form == "ldr x, i")
      return bytes_of((word_of(instruction) & 0xff00'001f) | distance / 4 << 5);
    const auto text_of = [](const Bytes& bytes) {
      return Executor(Isa::kX64, bytes, 0).text_at(0);
    };
    if (isa_ != Isa::kX64 || text_of(instruction).find("[rip") == std::string::npos)
      return instruction;
    const auto displacement = distance - std::uint32_t(instruction.size());
    for (std::size_t at = instruction.size() - 4; at > 0; at--) {
      Bytes changed = instruction;
      std::ranges::copy(bytes_of(displacement), &changed[at]);
      if (text_of(changed).find("[rip + " + hex(displacement) + "]") != std::string::npos)
        return changed;
    }
    return instruction;
  }

  // An exclusive store follows its load. A plain store between them makes it fail.
  Bytes with_prelude(const std::string& form, const Bytes& instruction) {
    if (!is_exclusive_store(form)) return instruction;
    const std::uint32_t size_and_base = word_of(instruction) & 0xc000'03e0;
    Bytes code = bytes_of(0x085f'7c1f | size_and_base);  // ldxr zr
    const auto append = [&](const Bytes& more) {
      code.insert(code.end(), more.begin(), more.end());
    };
    if (random_.one_in(3)) append(bytes_of(0x3900'001f | size_and_base));  // str zr
    append(instruction);
    return code;
  }

  std::uint64_t any_value(const Snapshot& state) {
    const std::uint64_t in_code = kCodePage + 4 * random_.below(kPageBytes / 4);
    const std::uint64_t other =
        state.general[random_.one_in(2) ? 0 : random_.below(unknowns_.general.size())];
    return random_.pick(
        {edge_value(random_), edge_value(random_), edge_value(random_), other, in_code});
  }

  Snapshot random_state(const Bytes& code) {
    Snapshot state = base_;
    std::ranges::copy(code, state.code.begin());
    state.code_bytes = std::uint32_t(code.size());
    state.flags = random_.bits();
    const std::uint64_t common = edge_value(random_);
    for (std::size_t i = 0; i < unknowns_.general.size(); i++)
      state.general[i] = random_.one_in(4) ? common : any_value(state);
    return state;
  }

  // Changes one register so that `address` lies in the data page.
  bool steer(Snapshot& state, Term address, Model model) {
    const std::uint64_t wanted = kDataPage + 64 * random_.between<std::uint64_t>(2, 16) +
                                 (random_.one_in(4) ? random_.below(64) : 0);
    const std::uint64_t distance = wanted - evaluate(address, model);
    for (int shift = 0; shift <= 4; shift++) {
      for (std::size_t i = 0; i < unknowns_.general.size(); i++) {
        std::uint64_t& reg = model[unknowns_.general[i]];
        reg += distance >> shift;
        if (wanted - evaluate(address, model) < 16) return state.general[i] = reg, true;
        reg = state.general[i];
      }
    }
    return false;
  }

  // Puts a value where the code first reads: for a restoring instruction, a whole saved state.
  void plant(Snapshot& state, const std::string& form, std::uint64_t address) {
    const auto put = [&](std::uint64_t at, std::uint64_t bits) {
      if (at - kDataPage <= kPageBytes - 8) std::memcpy(&state.data[at - kDataPage], &bits, 8);
    };
    if (form.find("rstor") == std::string::npos) return put(address, any_value(state));
    const bool has_header = form.starts_with("xrstor");
    const std::uint64_t start = has_header ? address - 512 : address;
    for (std::size_t i = 0; i < base_.x87.size(); i++)
      put(start + 8 * i, base_.x87[i] ^ (i >= 4 && i % 2 == 0 ? random_.below(256) : 0));
    for (std::size_t i = 0; has_header && i < 8; i++)
      put(address + 8 * i, i > 0 ? 0 : unknowns_.masks.empty() ? 7 : 0xe7);
  }

  // Changes the state until the code stays in its pages.
  bool arrange(Executor& executor, Snapshot& state, const std::string& form) {
    bool is_planted = false;
    for (int pass = 0; pass < 5; pass++) {
      Prediction prediction(isa_, unknowns_, state,
                            {selects_components(form) ? kSelectors : RegSet{}});
      try {
        const Step step = prediction.run(executor, state.code_bytes);
        if (!is_planted && !prediction.accesses.empty()) {
          plant(state, form, prediction.value(prediction.accesses[0].address));
          is_planted = true;
          continue;
        }
        return can_observe(step, prediction, state);
      } catch (const Stray& stray) {
        if (!steer(state, stray.address, prediction.model)) return false;
      }
    }
    return false;
  }

  // The CPU must stop at the first instruction after the code, wherever that is.
  bool can_observe(const Step& step, const Prediction& prediction, const Snapshot& state) const {
    // qemu lets a misaligned sp pass, and later CPUs let some misaligned atomic accesses pass.
    if (step.kind == Step::Kind::kFault) return isa_ == Isa::kX64;
    if (step.kind == Step::Kind::kTrap || step.kind == Step::Kind::kRefused) return true;
    const std::uint64_t pc =
        step.target.is_valid() ? prediction.value(step.target) : prediction.cpu.pc;
    const bool is_near = pc - kStart + (1ULL << 32) < (1ULL << 33);
    return is_near && pc - kStart >= state.code_bytes && (isa_ == Isa::kX64 || pc % 4 == 0);
  }

  std::string compare(Executor& executor, const Snapshot& before, const Snapshot& after,
                      const Prediction::Choices& choices) {
    Prediction prediction(isa_, unknowns_, before, choices);
    const Step step = prediction.run(executor, before.code_bytes);
    if (step.kind == Step::Kind::kRefused) return "\n  " + step.reason;

    std::string differences;
    const auto expect = [&](Term term, std::uint64_t bits, const std::string& what) {
      if (term.value() == bits) return;
      prediction.computed.push_back(term);
      if (prediction.value(term) == bits) return;
      differences +=
          detail::concat("\n  ", what, " is ", hex(bits), ", not ", hex(prediction.value(term)));
    };
    const Cpu& cpu = prediction.cpu;
    // int3 alone stops after itself.
    const bool is_int3 = isa_ == Isa::kX64 && after.signal == SIGTRAP;
    expect(step.target.is_valid() ? step.target : constant(cpu.pc), after.pc - (is_int3 ? 1 : 0),
           "pc");
    if (step.kind == Step::Kind::kTrap || step.kind == Step::Kind::kFault) {
      expect(truth(step.kind == Step::Kind::kTrap),
             after.signal == SIGILL || after.signal == SIGTRAP ? 1 : 0, "being a trap");
    }
    for (std::uint32_t id = 0; id < cpu.general.size(); id++) {
      if (cpu[Reg(id)] != unknowns_[Reg(id)] || before.general[id] != after.general[id]) {
        expect(cpu[Reg(id)], after.general[id],
               detail::concat(name_of(isa_, Reg(id)), ", once ", hex(before.general[id]), ","));
      }
    }
    each_vector_word(cpu, after, [&](Term term, std::uint64_t bits, const char* what) {
      if (term.value() != bits) expect(term, bits, what);
    });
    const std::array real_flags = all_of(flags_in(isa_, after.flags));
    for (std::size_t i = 0; i < real_flags.size(); i++) {
      const Term flag = all_of(cpu.flags)[i];
      if (flag.is_valid() && is_defined(flag, prediction))
        expect(flag, real_flags[i].number(), detail::concat("flag ", i));
    }
    if (after.data != prediction.data) {
      const auto [real, predicted] = std::ranges::mismatch(after.data, prediction.data);
      expect(constant(*predicted), *real,
             detail::concat("byte ", real - after.data.begin(), " of the data"));
    }
    if (differences.empty() && asks_z3 && !z3_agrees(prediction))
      return "\n  Z3 gives a term another value";
    return differences;
  }

  bool z3_agrees(const Prediction& prediction) {
    Term differs = truth(false);
    for (const Term term : prediction.computed)
      differs = differs | ~equal(term, prediction.value(term));
    if (differs.value() == 0) return true;
    std::vector<Term> conditions = {differs};
    for (const Term unknown : variables_of(differs))
      conditions.push_back(equal(unknown, prediction.value(unknown)));
    z3_questions++;
    return Z3Solver(1'000'000).solve(conditions, {}).kind == Solution::Kind::kImpossible;
  }

  // Whether it is the same whatever the undefined flags hold.
  static bool is_defined(Term flag, const Prediction& prediction) {
    if (prediction.cpu.undefined == 0) return true;
    Model model = prediction.model;
    for (std::uint32_t bits = 1; bits < 1U << prediction.cpu.undefined; bits++) {
      for (std::uint32_t i = 0; i < prediction.cpu.undefined; i++)
        model[variable(detail::concat("undefined flag ", i), 1)] = bits >> i & 1;
      if (evaluate(flag, model) != prediction.value(flag)) return false;
    }
    return true;
  }

  Isa isa_;
  RealCpu real_;
  Random random_;
  Cpu unknowns_;  // with the vectors of base_
  Snapshot base_{};
};

}  // namespace weir::executor_test
