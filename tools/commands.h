// Each command adds itself to `weir` from its own file, NAME_command.cpp.
#pragma once

#include "tools/command.h"

namespace weir::tools {

void add_config_command(Command& weir);
void add_emit_command(Command& weir);
void add_verify_command(Command& weir);
void add_prove_command(Command& weir);
void add_run_command(Command& weir);
void add_dump_command(Command& weir);
void add_bench_command(Command& weir);

}  // namespace weir::tools
