#include <nlohmann/json.hpp>

#include "capi/bridge.h"

using namespace weir::capi;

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
    const auto document = nlohmann::json::parse(required(config, "config")->json);
    const nlohmann::json* node = &document;
    for (std::string_view rest = required(key, "key"); !rest.empty();) {
      const std::string_view step = rest.substr(0, rest.find('.'));
      rest.remove_prefix(std::min(rest.size(), step.size() + 1));
      const auto found = node->find(step);
      // An entry's JSON leaves this out while it is true.
      if (found == node->end() && step == "uses_floating_point" && rest.empty() &&
          node->contains("thread_first")) {
        *value = 1;
        return;
      }
      if (found == node->end()) weir::detail::refuse("the config has no key '", key, "'");
      node = &*found;
    }
    if (node->is_number_integer()) {
      *value = node->get<std::uint64_t>();
    } else if (node->is_boolean()) {
      *value = node->get<bool>() ? 1 : 0;
    } else if (node->is_string() && node->get<std::string>().starts_with("0x")) {
      *value = std::stoull(node->get<std::string>(), nullptr, 16);
    } else {
      weir::detail::refuse("'", key, "' is ", node->is_null() ? "not set" : "not a number");
    }
  });
}
