#include "verify/proofs/order/recorder.h"

#include <algorithm>

#include "verify/proofs/terms/solver.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

void Recorder::set(Address address, std::uint64_t bits, int size_bytes) {
  for (int i = 0; i < size_bytes; i++)
    memory_[address + i] = static_cast<std::uint8_t>(bits >> 8 * i);
}

void Recorder::share(Span place, const std::string& location, int first_value) {
  shared_.push_back({place, location, first_value});
}

Term Recorder::run(const Specimen& specimen, const std::vector<Term>& inputs,
                   const Rewrite& rewrite) {
  constexpr std::uint64_t kOrigin = 0x7e00'0000'0000;
  constexpr std::uint64_t kStack = 0x7f00'0000'0000;
  constexpr int kMaxSteps = 10'000;
  const Subject subject = subject_of(config_, specimen, rewrite);
  Executor executor(subject.isa, subject.sample.bytes, kOrigin);
  Cpu cpu = Cpu::unknown(subject.isa);
  cpu.pc = kOrigin;
  cpu[c_convention(subject.isa).sp] = constant(kStack);
  cpu[subject.thread] = constant(thread_.address().bits());
  for (std::size_t i = 0; i < subject.inputs.size(); i++) cpu[subject.inputs[i]] = inputs.at(i);

  for (int steps = 0; cpu.pc != kOrigin + subject.sample.hot_bytes; steps++) {
    if (const Step step = executor.step(cpu, *this);
        step.kind != Step::Kind::kNext || steps == kMaxSteps) {
      detail::refuse("no litmus test can be made of ", subject.description, ": ",
                     step.reason.empty() ? "it does not end without the runtime" : step.reason);
    }
  }
  return subject.result.is_valid() ? cpu[subject.result] : Term();
}

Recorder::Shared* Recorder::shared_at(Address address) {
  const auto found =
      std::ranges::find_if(shared_, [&](const Shared& one) { return one.place.contains(address); });
  return found != shared_.end() ? &*found : nullptr;
}

std::optional<std::size_t> Recorder::source_of(Term term) const {
  for (std::size_t load = loaded_.size(); load-- > 0;) {
    if (std::ranges::count(variables_of(term), loaded_[load]) != 0) return load;
  }
  return {};
}

Event* Recorder::record(Event::Kind kind, const Access& access) {
  const Shared* shared = shared_at(Address(evaluate(access.address, model_)));
  if (shared == nullptr && access.atomicity == Atomicity::kNone) return nullptr;
  return &events_.emplace_back(Event{.kind = kind,
                                     .location = shared != nullptr ? shared->location : "stack",
                                     .order = access.order,
                                     .atomicity = access.atomicity,
                                     .source = source_of(access.address)});
}

Term Recorder::load(const Access& access) {
  const Address address(evaluate(access.address, model_));
  const Term result = variable(detail::concat("load ", model_.size()), 8 * access.bytes);
  std::uint64_t& bits = model_[result];
  for (int i = 0; i < access.bytes; i++) bits |= std::uint64_t{memory_[address + i]} << 8 * i;
  if (Event* event = record(Event::Kind::kLoad, access)) {
    event->load = loaded_.size();
    loaded_.push_back(result);
  }
  return result;
}

void Recorder::store(const Access& access, Term value) {
  const Address address(evaluate(access.address, model_));
  set(address, evaluate(value, model_), access.bytes);
  Event* event = record(Event::Kind::kStore, access);
  if (event == nullptr) return;
  event->copies = source_of(value);
  if (Shared* shared = shared_at(address)) event->value = shared->next_value++;
}

void Recorder::fence(Fence kind) {
  events_.push_back({.kind = Event::Kind::kFence, .fence = kind});
}

bool Recorder::decide(Term condition) {
  const std::optional<std::size_t> source = source_of(condition);
  const bool is_repeat = !events_.empty() && events_.back().kind == Event::Kind::kBranch &&
                         events_.back().source == source;
  if (source && !is_repeat) events_.push_back({.kind = Event::Kind::kBranch, .source = source});
  return evaluate(condition, model_) != 0;
}

}  // namespace weir::testing::proofs
