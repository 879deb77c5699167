#include "verify/proofs/machine/executor.h"

#include <unordered_map>

#include "verify/proofs/machine/instruction.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr VectorUnit kNeon{32, 2};
constexpr VectorUnit kAvx512{32, 8, 8};
constexpr int kX87Words = 20;

const Forms& forms_of(Isa isa) {
  static const std::pair<Forms, Forms> forms = [] {
    std::pair<Forms, Forms> both;
    x64::accept_integer_forms(both.first);
    x64::accept_vector_forms(both.first);
    a64::accept_integer_forms(both.second);
    a64::accept_memory_forms(both.second);
    return both;
  }();
  return isa == Isa::kX64 ? forms.first : forms.second;
}

}  // namespace

VectorUnit VectorUnit::of(Isa isa) {
  if (isa == Isa::kA64) return kNeon;
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx512f")) return {16, __builtin_cpu_supports("avx") ? 4 : 2};
#endif
  return kAvx512;
}

Cpu Cpu::unknown(Isa isa, const std::string& prefix) {
  return unknown(isa, VectorUnit::of(isa), prefix);
}

Cpu Cpu::unknown(Isa isa, const VectorUnit& unit, const std::string& prefix) {
  const auto word = [&](const auto&... name) { return variable(detail::concat(prefix, name...)); };
  const auto flag = [&](const char* name) { return variable(prefix + name, 1); };
  const bool is_x64 = isa == Isa::kX64;
  Cpu cpu{.unit = unit};
  for (std::uint32_t id = 0; id < (is_x64 ? 16 : 32); id++) {
    cpu.general.push_back(word(name_of(isa, Reg(id))));
  }
  for (int i = 0; i < unit.count * unit.lanes; i++) {
    cpu.lanes.push_back(word("vector ", i / unit.lanes, ", lane ", i % unit.lanes));
  }
  for (int i = 0; i < unit.mask_count; i++) cpu.masks.push_back(word("k", i));
  for (int i = 0; is_x64 && i < kX87Words; i++) cpu.x87.push_back(word("x87 word ", i));
  cpu.flags = Flags::of(flag("negative"), flag("zero"), flag("below"), flag("overflow"));
  return cpu;
}

struct Executor::State {
  State(Isa code_isa, std::span<const std::uint8_t> code, std::uint64_t address)
      : isa(code_isa), bytes(code.begin(), code.end()), origin(address) {}

  bool contains(std::uint64_t pc) const {
    return pc - origin < bytes.size() && (isa == Isa::kX64 || pc % 4 == 0);
  }

  const Decoded& at(std::uint64_t pc) {
    if (const auto known = decoded.find(pc); known != decoded.end()) return known->second;
    if (!contains(pc)) detail::refuse("there is no instruction at ", detail::hex(pc));
    const auto rest = std::span(bytes).subspan(pc - origin);
    Decoded one =
        isa == Isa::kX64 ? x64::decode(capstone, rest, pc) : a64::decode(capstone, rest, pc);
    const auto& forms = forms_of(isa).all();
    if (const auto form = forms.find(one.form); form != forms.end()) one.semantics = form->second;
    return decoded.emplace(pc, std::move(one)).first->second;
  }

  Isa isa;
  std::vector<std::uint8_t> bytes;
  std::uint64_t origin;
  Capstone capstone{isa, Capstone::Operands::kInDetail};
  std::unordered_map<std::uint64_t, Decoded> decoded;
};

Executor::Executor(Isa isa, std::span<const std::uint8_t> bytes, std::uint64_t origin)
    : state_(std::make_unique<State>(isa, bytes, origin)) {}

Executor::~Executor() = default;

Step Executor::step(Cpu& cpu, Environment& environment) {
  if (!state_->contains(cpu.pc)) return {Step::Kind::kFault, {}, "the code runs past its end"};
  const Decoded& instruction = state_->at(cpu.pc);
  Execution execution(instruction, cpu, environment);
  try {
    if (instruction.semantics == nullptr) {
      throw Halt{Step::Kind::kRefused,
                 "the executor does not know the form '" + instruction.form + "' of"};
    }
    instruction.semantics(execution);
  } catch (const Halt& halt) {
    return {halt.kind,
            {},
            detail::concat(halt.cause, " '", instruction.text, "' at offset ",
                           detail::hex(cpu.pc - state_->origin))};
  }

  const Step& transfer = execution.transfer;
  if (transfer.kind == Step::Kind::kNext || transfer.kind == Step::Kind::kCall)
    cpu.pc = execution.next_pc();
  if (transfer.kind == Step::Kind::kNext) return {};
  const std::optional<std::uint64_t> target = transfer.target.value();
  if (!target || !state_->contains(*target)) return transfer;
  cpu.pc = *target;
  return {};
}

std::string Executor::form_at(std::uint64_t pc) { return state_->at(pc).form; }
std::string Executor::text_at(std::uint64_t pc) { return state_->at(pc).text; }
std::uint32_t Executor::size_at(std::uint64_t pc) { return state_->at(pc).size_bytes; }

std::vector<std::string> Executor::accepted_forms(Isa isa) {
  std::vector<std::string> names;
  for (const auto& [name, semantics] : forms_of(isa).all()) names.push_back(name);
  return names;
}

}  // namespace weir::testing::proofs
