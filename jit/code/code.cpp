#include "weir/code.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "jit/code/code_memory.h"
#include "jit/code/symbols.h"
#include "jit/code/unwind_table.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

constinit const CodeInfo kNoCode;

bool environment_asks_for_perf_map() {
  const char* setting = std::getenv("WEIR_PERF_MAP");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

void check_loadable(const CodeInfo& info) {
  if (info.isa != kHostIsa) {
    detail::refuse("code for ", detail::traits_of(info.isa).title,
                   " cannot be loaded on this machine; bytes() gives it as data");
  }
  if (info.size_bytes == 0) detail::refuse("there is no code to load: nothing was emitted");
  for (const CodeRange& range : info.ranges) {
    if (range.begin > range.end || range.end > info.size_bytes) {
      detail::refuse("code range '", range.name, "' lies outside the code");
    }
  }
}

// A CodeInfo that gives no size is taken to describe all the bytes.
CodeInfo with_size(CodeInfo info, std::size_t size_bytes) {
  if (size_bytes > std::numeric_limits<std::uint32_t>::max() ||
      (info.size_bytes != 0 && info.size_bytes != size_bytes)) {
    detail::refuse("the code has ", size_bytes, " bytes, but its CodeInfo describes ",
                   info.size_bytes);
  }
  info.size_bytes = static_cast<std::uint32_t>(size_bytes);
  return info;
}

}  // namespace

// Members go in reverse order: everyone forgets the code before its memory can be used again.
struct Code::State {
  State(detail::CodeMemory code_memory, CodeInfo code_info, const CodeOptions& options)
      : info(std::move(code_info)),
        memory(std::move(code_memory)),
        unwind(memory.start(), info, memory.is_padded()),
        gdb(detail::symbols_of(memory.start(), info), unwind.bytes()) {
    // Last, because a line cannot be taken back.
    if (options.perf_map || environment_asks_for_perf_map()) {
      perf.emplace(detail::symbols_of(memory.start(), info));
    }
  }

  CodeInfo info;
  detail::CodeMemory memory;
  detail::UnwindTable unwind;
  detail::GdbObject gdb;
  std::optional<detail::PerfLines> perf;
  std::vector<std::shared_ptr<void>> registrations;
};

Code::Code() = default;
Code::Code(Code&&) noexcept = default;
Code& Code::operator=(Code&&) noexcept = default;
Code::~Code() = default;

Code::Code(std::span<const std::uint8_t> bytes, CodeInfo info, const CodeOptions& options)
    : Code(
          with_size(std::move(info), bytes.size()),
          [&](std::span<std::uint8_t> target, Address) {
            std::ranges::copy(bytes, target.begin());
          },
          options) {}

Code::Code(CodeInfo info, const Writer& write, const CodeOptions& options) {
  check_loadable(info);
  detail::CodeMemory memory(info.size_bytes, write, options.mapper);
  state_ = std::make_unique<State>(std::move(memory), std::move(info), options);
}

Code Code::adopt(Address start, CodeInfo info, const CodeOptions& options) {
  check_loadable(info);
  if (!start) detail::refuse("there is no code to adopt: its start is null");
  Code code;
  code.state_ = std::make_unique<State>(detail::CodeMemory(start), std::move(info), options);
  return code;
}

Address Code::start() const { return state_ ? state_->memory.start() : Address(); }

const CodeInfo& Code::info() const { return state_ ? state_->info : kNoCode; }

void Code::make_room_to_keep() {
  if (!state_) detail::refuse("there is no code to attach: it is empty");
  state_->registrations.reserve(state_->registrations.size() + 1);
}

void Code::keep(std::shared_ptr<void> registration) noexcept {
  state_->registrations.push_back(std::move(registration));
}

}  // namespace weir
