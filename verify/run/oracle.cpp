#include "verify/run/oracle.h"

#include <utility>
#include <vector>

#include "verify/run/operation.h"
#include "weir/detail/barrier_traits.h"
#include "weir/interpreter.h"

namespace weir::testing {
namespace {

std::uint64_t run_form(Form form, const Setting& setting, const Case& c) {
  if (form != Form::kInterpreter) return run_heap_form(form, setting, c);
  return run_operation(Interpreter(setting.sandbox->config(), setting.sandbox->thread), setting, c);
}

}  // namespace

std::uint64_t interpret(const Setting& setting, const Case& c, Form form) {
  if (!setting.force_slow_paths) return run_form(form, setting, c);

  // The interpreter path has no such mode. Show it a thread in which every fast path fails.
  const VmSpec& spec = setting.sandbox->spec();
  std::vector<std::pair<std::int32_t, std::uint64_t>> words{{spec.tlab_end_offset, 0},
                                                            {spec.poll_offset, 1}};
  if (has_satb(spec.barrier)) words.emplace_back(spec.satb_index_offset, 0);
  if (detail::traits_of(spec.barrier).has_card_queue)
    words.emplace_back(spec.card_queue_index_offset, 0);
  const auto swap_words = [&] {
    for (auto& [offset, bits] : words) {
      std::swap(*(setting.sandbox->thread.address() + offset).as<std::uint64_t>(), bits);
    }
  };
  swap_words();
  const std::uint64_t result = run_form(form, setting, c);
  swap_words();
  return result;
}

}  // namespace weir::testing
