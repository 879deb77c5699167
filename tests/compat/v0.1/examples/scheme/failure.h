// Errors. Each is a C++ exception that ends the program; Weir lets it cross emitted frames.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace scheme {

// A place in the source.
struct Site {
  std::string_view file;
  std::uint64_t line = 1;
};

// The program went wrong while it ran.
class Failure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
  Failure(const Site& site, const std::string& message)
      : runtime_error(std::string(site.file) + ":" + std::to_string(site.line) + ": " + message) {}
};

// The program cannot start.
class BadInput : public Failure {
 public:
  using Failure::Failure;
};

[[noreturn]] inline void fail_syntax(const Site& site, const std::string& message) {
  throw BadInput(site, "syntax error: " + message);
}

}  // namespace scheme
