// CONFIG, as the commands share it: --config FILE, or --barrier PRESET --refs ENCODING.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/command.h"
#include "weir/vm_config.h"

namespace weir::tools {

struct ConfigOptions {
  std::optional<std::string> file;
  std::optional<Barrier> barrier;
  std::optional<RefEncoding> refs;

  // Declares all three options.
  void add_to(Command& command);
  // Declares --barrier and --refs, for a command that makes its own heap.
  void add_presets_to(Command& command);

  bool is_given() const { return file || barrier || refs; }
  // The file's config, or that of a default heap. Its addresses are not for running code.
  VmConfig load() const;
};

// The choices of --isa.
std::vector<std::string> isa_names();

}  // namespace weir::tools
