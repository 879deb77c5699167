// The code's steps, and its accesses to memory.
#include "verify/proofs/compare/code_run.h"

#include <cstring>

#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr std::uint64_t kMaxSteps = 100'000;

bool is_same_state(const Cpu& a, const Cpu& b) {
  return a.general == b.general && a.flags == b.flags && a.lanes == b.lanes && a.masks == b.masks &&
         a.x87 == b.x87 && a.reservation == b.reservation &&
         a.reservation_bytes == b.reservation_bytes;
}

}  // namespace

const Cpu& Program::unknown_cpu(std::size_t call_count) {
  while (unknown_cpus_.size() <= call_count)
    unknown_cpus_.push_back(Cpu::unknown(isa_, detail::concat(unknown_cpus_.size(), ":")));
  return unknown_cpus_[call_count];
}

CodeRun::CodeRun(const Problem& problem, Program& program, Path& path, Scenario& scenario,
                 const Expected& expected, Term entry_sp)
    : subject_(problem.subject),
      spec_(problem.spec),
      abi_(c_convention(subject_.isa)),
      program_(program),
      path_(path),
      scenario_(scenario),
      areas_(scenario.areas()),
      expected_(expected),
      entry_(program.unknown_cpu(0)),
      memory_(areas_),
      stack_(entry_sp, subject_.linkage == Linkage::kInline ? abi_.red_zone_bytes : 0) {
  entry_.pc = Program::kOrigin;
  entry_[abi_.sp] = entry_sp;
  if (subject_.thread.is_valid()) entry_[subject_.thread] = scenario.thread();
  for (std::size_t i = 0; i < subject_.inputs.size(); ++i)
    entry_[subject_.inputs[i]] = scenario.inputs()[i].term;
  kept_ = entry_.general;
  cpu_ = entry_;

  if (subject_.linkage == Linkage::kInline) return;
  if (abi_.link.is_valid()) {
    cpu_[abi_.link] = return_address_;
  } else {
    cpu_[abi_.sp] = entry_sp - 8;
    stack_.store(-8, return_address_);
  }
}

// ---- Steps

void CodeRun::run() {
  const bool is_inline = subject_.linkage == Linkage::kInline;
  for (std::uint64_t steps = 0; steps < kMaxSteps; ++steps) {
    if (is_inline && cpu_.pc == Program::kOrigin + subject_.sample.hot_bytes) return compare_end();

    instruction_pc_ = cpu_.pc;
    const Step step = program_.executor().step(cpu_, *this);
    if (step.kind == Step::Kind::kRefused) throw Undecided{step.reason};
    if (step.kind == Step::Kind::kTrap || step.kind == Step::Kind::kFault)
      throw Disagreement{{"the code does not return: " + step.reason}};
    follow_sp();
    if (step.kind != Step::Kind::kNext && has_returned_after(step.target)) return compare_end();
    if (cpu_.pc <= instruction_pc_ && is_repeat()) return;
  }
  throw Undecided{detail::concat("the code has not returned after ", kMaxSteps, " instructions")};
}

std::string CodeRun::here() const {
  return "the code at offset " + detail::hex(instruction_pc_ - Program::kOrigin);
}

std::int64_t CodeRun::sp_offset() const {
  const auto offset = stack_.offset_of(cpu_[abi_.sp]);
  if (!offset) throw Undecided{here() + " leaves the stack"};
  return *offset;
}

// A signal may come after any instruction, and its handler spares only the red zone.
void CodeRun::follow_sp() {
  const std::int64_t spared = sp_offset() - std::int64_t{abi_.red_zone_bytes};
  if (spared > stack_.kept_offset())
    throw Disagreement{{here() + " moves the stack pointer above the caller's data"}};
  if (stack_.forget_below(spared)) ++changes_;
}

// Control goes to `target`, and through any entries that it leads to.
bool CodeRun::has_returned_after(Term target) {
  while (subject_.linkage == Linkage::kInline || !path_.implies(equal(target, return_address_))) {
    const std::uint64_t address = path_.pin(target);
    if (address - Program::kOrigin < subject_.sample.bytes.size()) {
      cpu_.pc = address;
      return false;
    }
    target = call(Address(address));
  }
  return true;
}

// Whether the code is back in a state that it has been in, after an exclusive store failed. Every
// way on from there is then some other path's. With no such failure it would never end.
bool CodeRun::is_repeat() {
  const auto last = visits_.find(cpu_.pc);
  if (last == visits_.end() || last->second.changes != changes_ ||
      !is_same_state(last->second.cpu, cpu_)) {
    visits_[cpu_.pc] = {cpu_, changes_, exclusive_failures_};
    return false;
  }
  if (last->second.exclusive_failures == exclusive_failures_)
    throw Disagreement{{here() + " loops for ever"}};
  return true;
}

bool CodeRun::exclusive_store_succeeds() {
  constexpr std::uint64_t kMaxFailures = 8;
  if (path_.choose()) return true;
  if (++exclusive_failures_ > kMaxFailures)
    throw Undecided{here() + " comes to a new state each time that an exclusive store fails"};
  return false;
}

// ---- Memory

void CodeRun::stray(const Access& access, const char* verb) const {
  throw Disagreement{{detail::concat(here(), " ", verb, " ", access.bytes,
                                     access.bytes == 1 ? " byte at " : " bytes at "),
                      Disagreement::Number{access.address},
                      ", outside the memory that this operation may use"}};
}

std::optional<std::int64_t> CodeRun::stack_offset(const Access& access, const char* verb) const {
  const auto offset = stack_.offset_of(access.address);
  if (offset && !Stack::is_mapped(*offset, access.bytes))
    throw Disagreement{{detail::concat(here(), " ", verb, " the stack at ", *offset, " from sp")}};
  return offset;
}

Place CodeRun::locate(const Access& access, const char* verb) {
  const auto area =
      areas_.find(access.address, constant(std::uint64_t(access.bytes)), memory_.epoch());
  if (!area) stray(access, verb);
  return areas_.place_in(*area, access.address);
}

Term CodeRun::load(const Access& access) {
  if (const auto offset = stack_offset(access, "reads")) return stack_.load(*offset, access.bytes);

  // A constant among the instructions.
  const std::vector<std::uint8_t>& code = subject_.sample.bytes;
  const std::uint64_t offset = access.address.value().value_or(0) - Program::kOrigin;
  if (offset < code.size() && std::uint64_t(access.bytes) <= code.size() - offset) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &code[offset], std::size_t(access.bytes));
    return constant(bits, 8 * access.bytes);
  }
  return memory_.load(locate(access, "reads"), access.bytes);
}

void CodeRun::store(const Access& access, Term value) {
  if (const auto offset = stack_offset(access, "writes")) {
    if (stack_.store(*offset, value)) ++changes_;
    return;
  }
  const Place place = locate(access, "writes");
  if (!areas_[place.area].is_writable)
    throw Disagreement{{here() + " writes " + areas_.name_of(place) + ", which it may only read"}};
  if (memory_.store(place, value)) ++changes_;
}

}  // namespace weir::testing::proofs
