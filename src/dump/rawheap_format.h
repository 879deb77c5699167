// The records of a rawheap file, which the writer and the reader share. In order, a file has:
//
//   Header     version, time
//   roots      Head{count, address width}, addresses
//   names      Head{count, 0}, and for each: Head{name bytes, count}, addresses, name, NUL
//   objects    Head{count, entry size}, entries, payload
//   index      Extent of each section, Head{count of numbers, 4}
//   metadata   JSON that describes the types, NUL
//   trailer    Extent of the metadata
//
// V1 has 64-bit addresses, and its payload has an image of each object. V2 has 32-bit addresses,
// and its payload has a token for each word. The first word of an object refers to its class.
#pragma once

#include <bit>
#include <cstdint>

namespace weir::dump::rawheap {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint64_t kWordBytes = 8;
// Sizes and offsets have 32 bits.
inline constexpr std::uint64_t kMaxBytes = 0xffff'ffff;

// Other readers use the low byte of a type number. Weir's types that found no number of their own
// share one there, and differ in the bits above it.
inline constexpr int kTypeBits = 8;
inline constexpr std::uint32_t kTypeCount = 1U << kTypeBits;

// The value of "weir"."format" in the metadata, which says that Weir's additions are there.
inline constexpr std::uint32_t kWeirFormat = 1;

struct Header {
  char version[8];
  std::uint64_t time;
};

struct Head {
  std::uint32_t first;
  std::uint32_t second;
};

struct Extent {
  std::uint32_t offset;
  std::uint32_t size_bytes;
};

struct EntryV1 {
  std::uint64_t address;
  std::uint64_t id;
  std::uint32_t size_bytes;
  std::uint32_t image_position;  // from the first entry
};

struct EntryV2 {
  std::uint32_t address;
  std::uint32_t size_bytes;
  std::uint64_t id;
  std::uint32_t native_bytes;
  std::uint32_t type;
};

inline constexpr std::uint32_t kEntryBytes = 24;
static_assert(sizeof(EntryV1) == kEntryBytes && sizeof(EntryV2) == kEntryBytes);

// V1: this bit of a reference makes it weak.
inline constexpr std::uint64_t kWeakBit = 1;

// V2: a token whose first byte has neither bit is an address.
inline constexpr std::uint8_t kEmptyToken = 0x02;    // one byte
inline constexpr std::uint8_t kIntegerToken = 0x04;  // five bytes

}  // namespace weir::dump::rawheap
