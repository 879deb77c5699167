// Builds the binary tables that unwinders and debuggers read, in the host's byte order.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace weir::detail {

class ByteWriter {
 public:
  ByteWriter() { bytes_.reserve(1024); }

  std::uint32_t size() const { return static_cast<std::uint32_t>(bytes_.size()); }
  // A copy with no spare capacity, since it lives as long as the code.
  std::vector<std::uint8_t> bytes() const { return bytes_; }
  std::span<const std::uint8_t> view() const { return bytes_; }

  template <class T>
  void put(const T& value) {
    put_bytes(&value, sizeof value);
  }
  void put_bytes(const void* data, std::size_t size_bytes) {
    const std::size_t offset = bytes_.size();
    bytes_.resize(offset + size_bytes);
    if (size_bytes != 0) std::memcpy(&bytes_[offset], data, size_bytes);
  }
  void put_byte(std::uint8_t byte) { bytes_.push_back(byte); }
  void put_string(std::string_view text) {
    put_bytes(text.data(), text.size());
    put_byte(0);
  }

  // LEB128: seven bits a byte, low bits first.
  void put_unsigned(std::uint32_t number) {
    for (; number >= 0x80; number >>= 7) put_byte(static_cast<std::uint8_t>(number | 0x80));
    put_byte(static_cast<std::uint8_t>(number));
  }
  void put_signed(std::int32_t number) {
    for (; number < -0x40 || number >= 0x40; number >>= 7) {
      put_byte(static_cast<std::uint8_t>(number | 0x80));
    }
    put_byte(static_cast<std::uint8_t>(number & 0x7f));
  }

  // Pads with zeros to a multiple of 4.
  void align() { bytes_.resize((bytes_.size() + 3) & ~std::size_t{3}); }

  template <class T>
  void overwrite(std::uint32_t offset, const T& value) {
    std::memcpy(&bytes_[offset], &value, sizeof value);
  }

 private:
  std::vector<std::uint8_t> bytes_;
};

}  // namespace weir::detail
