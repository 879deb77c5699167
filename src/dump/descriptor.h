// Owns a file descriptor.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "src/dump/text.h"
#include "weir/detail/message.h"

namespace weir::dump {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close();
  }

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  // Some file systems report a failed write only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

// Throws "cannot write FILE: No space left on device".
[[noreturn]] inline void throw_file_error(std::string_view verb, const std::filesystem::path& file,
                                          int code = errno) {
  throw Error(detail::concat("cannot ", verb, " ", printable(file.native()), ": ",
                             std::generic_category().message(code)),
              Error::Kind::kSystem);
}

}  // namespace weir::dump
