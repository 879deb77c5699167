#include <cstdio>

#include "tools/commands.h"
#include "tools/config_options.h"

namespace weir::tools {

void add_config_command(Command& weir) {
  Command& command = weir.subcommand("config", "Check a config, and print it as JSON");
  auto& options = command.state<ConfigOptions>();
  options.add_to(command);
  command.on_run([&options] {
    std::fputs(options.load().to_json().c_str(), stdout);
    return Exit::kSuccess;
  });
}

}  // namespace weir::tools
