#include "src/runtime/collectors.h"

#include <array>
#include <string>

#include "src/gc/low_pause/low_pause.h"
#include "src/gc/throughput/throughput.h"
#include "weir/detail/message.h"
#include "weir/detail/names.h"

namespace weir {
namespace {

// In the order of Collector.
constexpr std::array kCollectors = {&detail::kThroughputTraits, &detail::kLowPauseTraits};

}  // namespace

const detail::CollectorTraits& detail::traits_of(Collector collector) {
  const auto index = static_cast<std::size_t>(collector);
  if (index >= kCollectors.size()) refuse("collector: not one of the collectors");
  return *kCollectors[index];
}

std::string_view name_of(Collector collector) { return detail::traits_of(collector).name; }

Collector parse_collector(std::string_view name) {
  std::string known;
  for (std::size_t index = 0; index < kCollectors.size(); ++index) {
    if (detail::same_name(name, kCollectors[index]->name)) return static_cast<Collector>(index);
    known += detail::concat(index == 0 ? "" : ", ", kCollectors[index]->name);
  }
  detail::refuse("collector: \"", name, "\" is not one of ", known);
}

}  // namespace weir
