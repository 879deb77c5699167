#include "tools/config_options.h"

#include <algorithm>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir::tools {

void ConfigOptions::add_to(Command& command) {
  command.option("--config", "Weir's JSON, or a JVM's printed configuration; - is stdin", "FILE",
                 [this](const std::string& path) { file = path; });
  add_presets_to(command);
}

void ConfigOptions::add_presets_to(Command& command) {
  std::string presets;
  for (const detail::BarrierTraits& preset : detail::kBarrierTraits) {
    presets += detail::concat(presets.empty() ? "" : "|", preset.name);
  }
  command.option("--barrier", "The barrier preset", presets,
                 [this](const std::string& name) { barrier = parse_barrier(name); });
  command.option("--refs", "The reference encoding", "raw|compressed|tagged|nanbox|tagged32",
                 [this](const std::string& name) { refs = parse_ref_encoding(name); });
}

VmConfig ConfigOptions::load() const {
  if (file) {
    if (barrier || refs) {
      detail::refuse(barrier ? "--barrier" : "--refs",
                     " cannot be used with --config, which sets it");
    }
    if (file->empty()) detail::refuse("--config: the file name is empty");
    return VmConfig::load(*file == "-" ? "/dev/stdin" : *file);
  }
  const Heap heap({.barrier = barrier, .refs = refs.value_or(RefEncoding::kRaw), .workers = 1});
  return heap.config();
}

std::vector<std::string> isa_names() {
  std::vector<std::string> names(detail::kIsaTraits.size());
  std::ranges::transform(detail::kIsaTraits, names.begin(), &detail::IsaTraits::name);
  return names;
}

}  // namespace weir::tools
