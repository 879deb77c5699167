// Errors. Each is a C++ exception that ends the program; Weir lets it cross emitted frames.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace scheme {

struct Node;

// A place in the source.
struct Site {
  std::string_view file;
  std::uint64_t line = 1;

  std::string text() const { return std::string(file) + ":" + std::to_string(line); }
};

// The program went wrong while it ran.
class Failure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
  Failure(const Site& site, const std::string& message, const Node* origin = nullptr)
      : runtime_error(site.text() + ": " + message), origin(origin) {}

  // See trace.h. Nothing frees a node while the Failure is on its way to Evaluator::run.
  const Node* origin = nullptr;     // the call or the variable that failed, if one did
  std::vector<const Node*> frames;  // the call that each waits for; null starts a coroutine
  std::vector<std::string> trace;   // the lines to print, which outlive the nodes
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
