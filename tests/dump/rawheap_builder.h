// Builds rawheap files as other producers might, with none of the writer's code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir::dump::test {

template <class T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}
inline std::string u32s(const std::vector<std::uint32_t>& numbers) { return bytes_of(numbers); }
inline std::string u64s(const std::vector<std::uint64_t>& numbers) { return bytes_of(numbers); }
inline std::uint32_t size32(const auto& items) { return static_cast<std::uint32_t>(items.size()); }

inline std::string assemble_rawheap(std::string version, const std::vector<std::string>& sections,
                                    const std::string& metadata) {
  version.resize(16);
  std::string file = version;
  std::string index;
  for (const std::string& section : sections) {
    index += u32s({size32(file), size32(section)});
    file += section;
  }
  file += index + u32s({2 * size32(sections), 4});
  return file + metadata + u32s({size32(file), size32(metadata)});
}

// Its id is its address.
struct ImageV1 {
  std::uint64_t address;
  std::vector<std::uint64_t> words;
};

inline std::string object_section_v1(const std::vector<ImageV1>& images,
                                     std::uint32_t entry_bytes = 24) {
  std::string table;
  std::string payload;
  for (const auto& [address, words] : images) {
    const std::uint32_t position = size32(images) * entry_bytes + size32(payload);
    table += u64s({address, address}) + u32s({8 * size32(words), position});
    table.append(entry_bytes - 24, '\xee');
    payload += u64s(words);
  }
  return u32s({size32(images), entry_bytes}) + table + payload;
}

inline std::string entry_v2(std::uint32_t address, std::uint32_t size_bytes, std::uint32_t type,
                            std::uint32_t native_bytes = 0) {
  return u32s({address, size_bytes, address, 0, native_bytes, type});
}

}  // namespace weir::dump::test
