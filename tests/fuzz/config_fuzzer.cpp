// Any bytes give either one printable line of error, or a config that survives a round trip.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "weir/detail/message.h"
#include "weir/vm_config.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<weir::VmConfig> config;
  try {
    config = weir::VmConfig::parse({reinterpret_cast<const char*>(data), size});
  } catch (const weir::Error& error) {
    const std::string_view message = error.what();
    const bool is_printable =
        std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; });
    if (!is_printable || message.size() > 500) weir::detail::fatal("unfit message: ", message);
    return 0;
  }
  if (weir::VmConfig::parse(config->to_json()) != *config) weir::detail::fatal("round trip");
  return 0;
}
