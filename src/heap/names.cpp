// The names of the heap's enumerations.
#include <array>

#include "weir/detail/message.h"
#include "weir/heap_options.h"
#include "weir/listener.h"

namespace weir {

std::string_view name_of(Collector collector) {
  return collector == Collector::kThroughput ? "throughput" : "low-pause";
}

Collector parse_collector(std::string_view name) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    if (name == name_of(collector)) return collector;
  }
  detail::refuse("collector: \"", name, "\" is not one of throughput, low-pause");
}

std::string_view name_of(Phase phase) {
  static constexpr std::array<std::string_view, 14> kNames = {
      "young",    "mixed",   "full", "remark", "pacing",  "roots",           "cards",
      "evacuate", "promote", "mark", "weak",   "compact", "concurrent-mark", "concurrent-sweep"};
  return kNames.at(static_cast<std::size_t>(phase));
}

}  // namespace weir
