#include "verify/proofs/compare/refutation.h"

#include "verify/sandbox/calling_convention.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

const char* card_name(const VmSpec& spec, std::uint64_t card) {
  if (card == spec.clean_card) return "clean";
  if (card == spec.dirty_card) return "dirty";
  const bool is_young = card == spec.young_card && detail::traits_of(spec.barrier).has_young_cards;
  return is_young ? "young" : "neither clean nor dirty";
}

}  // namespace

std::vector<Term> wishes_for_plain_state(const VmSpec& spec, const Areas& areas) {
  std::vector<Term> wishes;
  for (const auto& [key, bits] : areas.initial_cells()) {
    const Content content = areas.all()[key.second.area].content;
    if (content == Content::kCard) wishes.push_back(equal(bits, spec.clean_card));
    if (content == Content::kQueueIndex) wishes.push_back(equal(bits, 128));
    if (content == Content::kMarking) wishes.insert(wishes.end(), {equal(bits, 0), equal(bits, 1)});
  }
  return wishes;
}

Witness Refutation::witness() const {
  const Areas& areas = scenario.areas();
  const Reg sp = c_convention(problem.subject.isa).sp;
  Witness witness{.thread = Thread(Address(value_of(scenario.thread()))),
                  .sp_modulo_64 = static_cast<std::uint32_t>(value_of(entry_cpu[sp]) % 64)};
  for (std::size_t id = 0; id < entry_cpu.general.size(); ++id) {
    if (id != sp.id()) witness.general.at(id) = value_of(entry_cpu.general[id]);
  }
  for (const Area& area : areas.all()) {
    const Span span{Address(value_of(area.begin)), value_of(area.size_bytes)};
    if (span.size_bytes != 0) witness.areas.push_back(span);
  }
  for (const ExpectedCall& call : expected.calls)
    witness.answers.push_back({call.entry, value_of(call.result)});

  for (const auto& [key, content] : areas.initial_cells()) {
    const auto [epoch, cell] = key;
    (epoch == 0 ? witness.memory : witness.answers.at(epoch - 1).memory)
        .push_back({Address(value_of(areas.address_of(cell))),
                    static_cast<std::uint32_t>(content.width() / 8), value_of(content),
                    areas.name_of(cell)});
  }
  return witness;
}

std::string Refutation::describe(const Disagreement::Number& number) const {
  const std::uint64_t bits = value_of(number.term);
  std::string digits = detail::hex(bits);
  switch (number.content) {
    case Content::kCard:
      return detail::concat(card_name(problem.spec, bits), " (", digits, ")");
    case Content::kMarking:
      return detail::concat(digits, bits != 0 ? " (marking is on)" : " (marking is off)");
    case Content::kQueueIndex:
      return bits == 0 ? "0 (full)" : detail::concat(digits, " (room for ", bits / 8, ")");
    case Content::kNumber:
      break;
  }
  for (const Scenario::Input& input : scenario.inputs()) {
    if (input.term == number.term && !input.term.value())
      return detail::concat(digits, " (", input.name, ")");
  }
  return digits;
}

std::string Refutation::describe(const Disagreement& disagreement) const {
  std::string text;
  for (const auto& piece : disagreement.words) {
    const auto* const number = std::get_if<Disagreement::Number>(&piece);
    text += number != nullptr ? describe(*number) : std::get<std::string>(piece);
  }
  return text;
}

std::string Refutation::describe_state() const {
  std::string text;
  const auto say = [&text](const auto&... pieces) { text += detail::concat(pieces..., "\n"); };
  for (const Scenario::Input& input : scenario.inputs())
    say(input.name, " is ", detail::hex(value_of(input.term)));
  if (!scenario.slots().empty()) say("the slot is at ", detail::hex(value_of(scenario.slots()[0])));
  say("the thread is at ", detail::hex(value_of(scenario.thread())));

  const Areas& areas = scenario.areas();
  for (Epoch epoch = 0; epoch <= expected.calls.size(); ++epoch) {
    if (epoch != 0) {
      const ExpectedCall& call = expected.calls[epoch - 1];
      const bool has_result =
          call.entry >= EntryId::kObjectSize && call.entry != EntryId::kSafepoint;
      say("then ", info_of(call.entry).name, " returns",
          has_result ? " " + detail::hex(value_of(call.result)) : "");
    }
    for (const auto& [key, content] : areas.initial_cells()) {
      if (key.first != epoch) continue;
      const Place cell = key.second;
      say(epoch == 0 ? "" : "  ", areas.name_of(cell), ", at ",
          detail::hex(value_of(areas.address_of(cell))), ", is ",
          describe({content, areas.all()[cell.area].content}));
    }
  }
  return text;
}

}  // namespace weir::testing::proofs
