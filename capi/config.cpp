#include "capi/bridge.h"
#include "src/config/json_walker.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

using detail::JsonValue;

std::uint64_t number_of(const JsonValue& value, std::string_view key) {
  using Kind = JsonValue::Kind;
  if (value.kind == Kind::kWholeNumber) return value.number;
  if (value.kind == Kind::kNegativeNumber) return -value.number;
  if (value.kind == Kind::kBoolean) return value.string == "true" ? 1 : 0;
  if (value.kind == Kind::kString && value.string.starts_with("0x")) {
    return std::stoull(std::string(value.string), nullptr, 16);
  }
  detail::refuse("'", key, "' is ", value.kind == Kind::kNull ? "not set" : "not a number");
}

// Builds no tree: nlohmann's destructor allocates, and so ends the process when memory runs out.
std::uint64_t number_at(std::string_view json, std::string_view key) {
  std::vector<std::string_view> steps;
  for (std::string_view rest = key; !rest.empty();) {
    steps.push_back(rest.substr(0, rest.find('.')));
    rest.remove_prefix(std::min(rest.size(), steps.back().size() + 1));
  }
  // An entry's JSON leaves this member out while it is true.
  std::vector<std::string_view> sibling = steps;
  if (!steps.empty() && steps.back() == "uses_floating_point") sibling.back() = "thread_first";

  std::optional<std::uint64_t> number;
  const auto visit = [&](const JsonValue& value) {
    const auto is_at = [&](const auto& path) {
      return std::ranges::equal(value.path, path, {}, &detail::JsonStep::key);
    };
    if (is_at(steps)) number = number_of(value, key);
    if (!number && is_at(sibling)) number = 1;
  };
  if (detail::walk_json(json, SIZE_MAX, visit) || !number) {
    detail::refuse("the config has no key '", key, "'");
  }
  return *number;
}

}  // namespace
}  // namespace weir::capi

weir_status weir_config_parse(const char* text, size_t size_bytes, weir_config** config) {
  return guarded([&] {
    weir_config*& result = output(config, "config");
    result = new weir_config(weir::VmConfig::parse({required(text, "text"), size_bytes}));
  });
}

void weir_config_free(weir_config* config) { delete config; }
const char* weir_config_json(const weir_config* config) { return config->json.c_str(); }
uint64_t weir_config_fingerprint(const weir_config* config) { return config->config.fingerprint(); }

weir_status weir_config_get(const weir_config* config, const char* key, uint64_t* value) {
  return guarded([&] {
    required(value, "value");
    const weir_config& known = *required(config, "config");
    *value = number_at(known.json, required(key, "key"));
  });
}
