// Reads a config file, and tells its format by content.
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "src/config/formats.h"
#include "src/config/text.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

[[noreturn]] void refuse_unreadable() {
  throw Error("cannot be read: " + std::generic_category().message(errno), Error::Kind::kSystem);
}

// Stops just past the limit, so a huge file or an endless pipe costs no more than that.
std::string read_limited(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (!file) refuse_unreadable();

  std::string bytes;
  std::array<char, 16384> block{};
  while (bytes.size() <= kMaxFileBytes && std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) refuse_unreadable();
  }
  return bytes;
}

VmSpec read_any(std::string_view text) {
  const std::string json = detail::blank_json_comments(std::string(text));
  const std::string_view content = detail::trim(json);
  if (content.empty()) detail::refuse("the configuration is empty");

  // A JVM's log lines start with brackets too, but never with a quoted key.
  const bool starts_with_key =
      content.starts_with('{') && detail::trim(content.substr(1)).starts_with('"');
  if (!starts_with_key && detail::is_jvm_output(text)) return detail::read_hotspot(text);
  if (content.starts_with('{') || content.starts_with('[') || content.starts_with("/*")) {
    return detail::read_json(json);
  }
  detail::refuse("neither Weir's JSON nor a JVM's printed configuration: it starts with ",
                 detail::excerpt(content.substr(0, 24)));
}

}  // namespace

VmConfig VmConfig::parse(std::string_view text) {
  if (text.size() > kMaxFileBytes) detail::refuse("larger than 16 MiB, which no configuration is");
  return VmConfig(read_any(detail::narrow_text(text)));
}

VmConfig VmConfig::load(const std::filesystem::path& file) {
  try {
    return parse(read_limited(file));
  } catch (const Error& error) {
    throw Error(file.string() + ": " + error.what(), error.kind());
  }
}

}  // namespace weir
