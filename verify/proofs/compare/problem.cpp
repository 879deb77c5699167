#include "verify/proofs/compare/problem.h"

#include "src/config/fields.h"

namespace weir::testing::proofs {
namespace {

struct NumberWriter {
  template <class T>
  void operator()(const T& field) {
    if constexpr (requires { field.bits(); }) {
      numbers.push_back(static_cast<std::uint64_t>(field.bits()));
    } else {
      numbers.push_back(static_cast<std::uint64_t>(field));
    }
  }
  void operator()(const WeakConstant& constant) { (*this)(constant.cell()); }
  void operator()(const OptionalOffset& offset) {
    (*this)(offset.has_value());
    (*this)(offset.value_or(0));
  }

  std::vector<std::uint64_t> numbers;
};

std::vector<std::uint64_t> numbers_of(VmSpec spec, const Stub& stub) {
  const detail::Shortcuts shortcuts = detail::shortcuts_of(spec);
  for (std::uint64_t id = 0; id < kEntryInfos.size(); ++id) {
    if (Address& address = (spec.entries.*kEntryInfos[id].entry).address) address = Address(id + 1);
  }
  NumberWriter write;
  detail::for_each_field(spec, [&](const char*, const auto& field) { write(field); });
  for_each_constant(shortcuts, stub, write);
  return write.numbers;
}

}  // namespace

Problem::Problem(const VmConfig& config, const Subject& subject, const ProofOptions& options)
    : spec(*config),
      subject(subject),
      options(options),
      specification(numbers_of(*config, subject.stub)) {}

}  // namespace weir::testing::proofs
