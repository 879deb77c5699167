#include "weir/testing/prover.h"

#include <algorithm>
#include <ostream>

#include "verify/proofs/replay.h"
#include "verify/report/describe_specimen.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

// Addresses that are usually free, so that a counterexample can be replayed.
constexpr Address kStandInEntries(0x2f00'0000'0000);
constexpr Address kStandInRoot(0x2d00'0000'0200);
constexpr WeakConstant kStandInConstant(kStandInRoot + 0x200);

VmConfig with_entries(VmSpec spec) {
  Address stand_in = kStandInEntries;
  for (const EntryInfo& info : kEntryInfos) {
    Address& address = (spec.entries.*info.entry).address;
    if (!address && !info.is_optional) address = stand_in;
    stand_in += 4096;
  }
  return VmConfig(spec);
}

std::string replay_in_words(const Counterexample& found) {
  constexpr const char* kReplays[] = {"not replayed", "confirmed on this CPU",
                                      "not confirmed on this CPU"};
  return detail::concat(kReplays[static_cast<std::size_t>(found.replay)],
                        found.replay_note.empty() ? "" : ": ", found.replay_note, "\n");
}

}  // namespace

std::string_view name_of(Proof::Verdict verdict) {
  constexpr std::string_view kNames[] = {"proved", "proved up to a bound", "refuted", "unknown"};
  return kNames[static_cast<std::size_t>(verdict)];
}

std::string Proof::text() const {
  std::string text = detail::concat(name_of(verdict), ": ", code, "\n");
  if (verdict == Verdict::kProvedBounded) text += "bound\n" + indented(bound);
  if (verdict == Verdict::kUnknown) text += "because\n" + indented(reason);
  if (counterexample) {
    text += counterexample->difference + "\n";
    if (!counterexample->state.empty()) text += "when\n" + indented(counterexample->state);
    text += replay_in_words(*counterexample);
  }
  text += "preconditions\n";
  for (const std::string& precondition : preconditions) text += indented(precondition);
  if (counterexample) text += "listing\n" + indented(counterexample->listing);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Proof& proof) { return out << proof.text(); }

Prover::Prover(const VmConfig& config) : config_(with_entries(*config)) {}

TypeInfo Prover::type(LayoutHelper layout, bool is_secondary) const {
  const VmSpec& spec = *config_;
  // A type word with its top bit set shows a sign extension, or an immediate that is too narrow.
  const int width = std::min(8 * spec.type_bytes - spec.type_bit_offset, 46 - spec.type_shift);
  const std::uint64_t word = std::uint64_t{1} << (width - 1);
  const std::int32_t last_field =
      std::max({spec.layout_helper_offset, spec.super_check_offset_offset, spec.element_type_offset,
                spec.secondary_supers_offset, spec.secondary_cache_offset});
  return {spec.type_base + (word << spec.type_shift), layout,
          is_secondary ? spec.secondary_cache_offset : last_field / 8 * 8 + 8};
}

Proof Prover::prove(const Specimen& specimen, const ProofOptions& options) const {
  Specimen complete = specimen;
  if (!complete.stub.constant.cell()) complete.stub.constant = kStandInConstant;
  if (!complete.stub.root) complete.stub.root = kStandInRoot;
  return proofs::prove_and_replay(config_, proofs::subject_of(config_, complete), options);
}

Proof Prover::prove(const Stub& stub, Isa isa, std::span<const std::uint8_t> bytes,
                    const std::optional<Convention>& convention,
                    const ProofOptions& options) const {
  return proofs::prove_and_replay(
      config_, proofs::subject_of(config_, stub, isa, bytes, convention), options);
}

}  // namespace weir::testing
