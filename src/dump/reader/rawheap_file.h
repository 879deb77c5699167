// Finds the parts of a rawheap file, and reads from them within bounds.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "src/dump/reader/parsers.h"

namespace weir::dump {

// A range of the file. All offsets count from the file's start, so any of them can be reported.
class Section {
 public:
  Section() = default;
  // The range must lie in `file`.
  Section(std::string_view name, std::string_view file, std::uint64_t start, std::uint64_t end)
      : name_(name), file_(file), next_(start), end_(end) {}

  std::uint64_t offset() const { return next_; }
  std::uint64_t bytes_left() const { return end_ - next_; }

  // Anywhere in what is left.
  template <class T>
  T read_at(std::uint64_t offset) const {
    require(offset, sizeof(T));
    T value;
    std::memcpy(&value, file_.data() + offset, sizeof value);
    return value;
  }
  template <class T>
  T read() {
    const T value = read_at<T>(next_);
    next_ += sizeof value;
    return value;
  }
  std::string_view take(std::uint64_t bytes) {
    require(next_, bytes);
    next_ += bytes;
    return file_.substr(next_ - bytes, bytes);
  }

  // Checks the count at `count_offset` before anything is allocated for it.
  void require_items(std::uint64_t count_offset, std::uint64_t count, std::uint64_t item_bytes,
                     std::string_view items) const {
    if (count <= bytes_left() / item_bytes) return;
    refuse_at(count_offset, count, " ", items, " do not fit in the ", bytes_left(),
              " bytes that are left of the ", name_);
  }

 private:
  void require(std::uint64_t offset, std::uint64_t bytes) const {
    if (offset < next_ || offset > end_ || bytes > end_ - offset) [[unlikely]] {
      refuse_at(offset < end_ ? offset : end_, "the ", name_, " has no room for ", bytes,
                " bytes at offset ", offset);
    }
  }

  std::string_view name_;
  std::string_view file_;
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
};

struct RawheapFile {
  explicit RawheapFile(std::string_view bytes);

  bool is_v1 = false;
  Section roots;
  Section names;
  std::vector<Section> objects;
  Section metadata;
};

}  // namespace weir::dump
