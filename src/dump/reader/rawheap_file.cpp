#include "src/dump/reader/rawheap_file.h"

#include <array>
#include <charconv>
#include <optional>

#include "src/dump/rawheap_format.h"

namespace weir::dump {
namespace {

using Version = std::array<unsigned, 3>;

std::optional<Version> parse_version(std::string_view text) {
  Version version{};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (unsigned& part : version) {
    if (&part != version.data()) {
      if (at == end || *at != '.') return std::nullopt;
      ++at;
    }
    const auto [after, error] = std::from_chars(at, end, part);
    if (error != std::errc()) return std::nullopt;
    at = after;
  }
  return at == end ? std::optional(version) : std::nullopt;
}

bool has_v1_header(std::string_view file) {
  const std::string_view field = file.substr(0, sizeof rawheap::Header::version);
  if (field.find_first_not_of('\0') == std::string_view::npos) return true;
  const std::string_view text = field.substr(0, field.find('\0'));
  const std::optional<Version> version = parse_version(text);
  if (!version) refuse_at(0, "this is neither a rawheap nor a .heapsnapshot file");
  if (*version > Version{2, 0, 0}) {
    refuse_at(0, "rawheap version ", text, " is not supported; 1.0.0 and 2.0.0 are");
  }
  return *version <= Version{1, 0, 0};
}

Section find_metadata(std::string_view file) {
  constexpr std::uint64_t kFrameBytes = sizeof(rawheap::Header) + sizeof(rawheap::Extent);
  if (file.size() < kFrameBytes) refuse_at(file.size(), "the file is truncated");

  const std::uint64_t at = file.size() - sizeof(rawheap::Extent);
  const auto extent = Section("trailer", file, at, file.size()).read<rawheap::Extent>();
  if (std::uint64_t{extent.offset} + extent.size_bytes != at) {
    refuse_at(at, "the trailer does not fit the file (it puts ", extent.size_bytes,
              " bytes of metadata at offset ", extent.offset,
              "); the file is truncated or corrupt, or its metadata was never appended");
  }
  if (extent.offset < kFrameBytes) refuse_at(at, "the trailer leaves no room for the sections");
  return {"metadata", file, extent.offset, at};
}

// The index ends with the count of its numbers, and their width.
Section find_index(std::string_view file, std::uint64_t body_bytes) {
  const std::uint64_t at = body_bytes - sizeof(rawheap::Head);
  const auto [count, width] = Section("section index", file, at, body_bytes).read<rawheap::Head>();
  if (width != 4) refuse_at(at + 4, "the section index has items of ", width, " bytes, not 4");
  const std::uint64_t bytes = std::uint64_t{count} * width;
  if (count < 6 || count % 2 != 0 || bytes > at - sizeof(rawheap::Header)) {
    refuse_at(at, "the section index cannot have ", count, " items");
  }
  return {"section index", file, at - bytes, at};
}

}  // namespace

RawheapFile::RawheapFile(std::string_view bytes)
    : is_v1(has_v1_header(bytes)), metadata(find_metadata(bytes)) {
  Section index = find_index(bytes, metadata.offset());
  const std::uint64_t sections_end = index.offset();
  std::uint64_t unclaimed_bytes = sections_end;

  const auto next_section = [&](std::string_view name) {
    const std::uint64_t at = index.offset();
    const auto [start, size] = index.read<rawheap::Extent>();
    const std::uint64_t end = std::uint64_t{start} + size;
    if (start < sizeof(rawheap::Header) || size < sizeof(rawheap::Head) || end > sections_end) {
      refuse_at(at, "the ", name, " cannot be the ", size, " bytes at offset ", start);
    }
    if (size > unclaimed_bytes) refuse_at(at, "the ", name, " overlaps another section");
    unclaimed_bytes -= size;
    return Section(name, bytes, start, end);
  };
  roots = next_section("root section");
  names = next_section("name section");
  do {
    objects.push_back(next_section("object section"));
  } while (is_v1 && index.bytes_left() > 0);
}

}  // namespace weir::dump
