#include "weir/code.h"

#include <cstdlib>
#include <limits>
#include <string_view>
#include <vector>

#include "jit/code/code_memory.h"
#include "jit/code/symbols.h"
#include "jit/code/unwind_table.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

bool environment_asks_for_perf_map() {
  const char* setting = std::getenv("WEIR_PERF_MAP");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

void check_loadable(std::span<const std::uint8_t> bytes, const CodeInfo& info) {
  if (info.isa != kHostIsa) {
    detail::refuse("code for ", info.isa == Isa::kX64 ? "x86-64" : "AArch64",
                   " cannot be loaded on this machine; bytes() gives it as data");
  }
  if (bytes.empty()) detail::refuse("there is no code to load: nothing was emitted");
  if (bytes.size() > std::numeric_limits<std::int32_t>::max()) {
    detail::refuse("code of ", bytes.size(), " bytes is above the limit of 2 GiB");
  }
  if (info.size_bytes != 0 && info.size_bytes != bytes.size()) {
    detail::refuse("the code has ", bytes.size(), " bytes, but its CodeInfo describes ",
                   info.size_bytes);
  }
  for (const CodeRange& range : info.ranges) {
    if (range.begin > range.end || range.end > bytes.size()) {
      detail::refuse("code range '", range.name, "' lies outside the code");
    }
  }
}

}  // namespace

// Members go in reverse order: everyone forgets the code before its memory can be used again.
struct Code::State {
  State(std::span<const std::uint8_t> bytes, CodeInfo code_info, const CodeOptions& options)
      : info(std::move(code_info)),
        memory(bytes, options.mapper),
        unwind(memory.start(), info),
        gdb(detail::symbols_of(memory.start(), info), unwind.bytes()) {}

  CodeInfo info;
  detail::CodeMemory memory;
  detail::UnwindTable unwind;
  detail::GdbObject gdb;
  std::vector<std::shared_ptr<void>> registrations;
};

Code::Code() = default;
Code::Code(Code&&) noexcept = default;
Code& Code::operator=(Code&&) noexcept = default;
Code::~Code() = default;

Code::Code(std::span<const std::uint8_t> bytes, CodeInfo info, const CodeOptions& options) {
  check_loadable(bytes, info);
  info.size_bytes = static_cast<std::uint32_t>(bytes.size());
  state_ = std::make_unique<State>(bytes, std::move(info), options);
  if (options.perf_map || environment_asks_for_perf_map()) {
    detail::add_to_perf_map(detail::symbols_of(start(), state_->info));
  }
}

Address Code::start() const { return state_ ? state_->memory.start() : Address(); }

const CodeInfo& Code::info() const {
  static const CodeInfo kNothing;
  return state_ ? state_->info : kNothing;
}

void Code::keep(std::shared_ptr<void> registration) {
  if (!state_) detail::refuse("there is no code to attach: it is empty");
  state_->registrations.push_back(std::move(registration));
}

}  // namespace weir
