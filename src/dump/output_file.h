// A file that is written from start to end, and gets its name only once it is complete.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>
#include <type_traits>

#include "src/dump/descriptor.h"

namespace weir::dump {

// Every function throws an Error if the system refuses. A pipe or a device is written in place.
class OutputFile {
 public:
  static constexpr std::size_t kBufferBytes = 256 << 10;

  explicit OutputFile(std::filesystem::path file);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Discards a file that was not committed.
  ~OutputFile();

  // Claims disk space for a file of at least this size, so that a full disk shows at once.
  void reserve_disk(std::uint64_t size_bytes);

  // Room for at most kBufferBytes. Write to it, and pass the end of what was written to advance().
  char* room(std::size_t bytes) {
    if (static_cast<std::size_t>(end_ - next_) < bytes) [[unlikely]] {
      flush();
    }
    return next_;
  }
  void advance(char* end) { next_ = end; }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void put(const T& value) {
    char* const at = room(sizeof value);
    std::memcpy(at, &value, sizeof value);
    advance(at + sizeof value);
  }
  void write(std::string_view bytes);
  void fill(char byte, std::uint64_t count) {
    // Most runs are short, and a store of a constant size needs no call.
    constexpr std::size_t kShortBytes = 32;
    if (count > kShortBytes) return fill_long(byte, count);
    char* const at = room(kShortBytes);
    std::memset(at, byte, kShortBytes);
    advance(at + count);
  }

  std::uint64_t size_bytes() const {
    return flushed_bytes_ + static_cast<std::uint64_t>(next_ - buffer_.get());
  }

  // Replaces whatever had the name, in one step.
  void commit();

 private:
  void open_beside_target();
  void link_beside_target();
  void check_size_limit(std::uint64_t size_bytes) const;
  void fill_long(char byte, std::uint64_t count);
  void flush();

  std::filesystem::path file_;       // as the caller spelt it
  std::filesystem::path target_;     // with links followed; empty if written in place
  std::filesystem::path temporary_;  // empty while the file has no name at all
  Descriptor descriptor_;
  std::unique_ptr<char[]> buffer_;
  char* next_;
  char* end_;
  std::uint64_t flushed_bytes_ = 0;
};

}  // namespace weir::dump
