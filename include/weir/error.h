// Errors that the caller can handle. A full heap is not one (an allocation returns null), and
// neither is a broken invariant (the process aborts with the likely cause).
#pragma once

#include <stdexcept>
#include <string>

namespace weir {

// Thrown with one line that names the field, register or file at fault. The call that throws has
// changed nothing, unless its comment says otherwise.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    kInvalid,  // bad configuration, argument or file content
    kSystem,   // the operating system refused: address space, executable memory, a read or a write
    kExhausted,  // a CodeSpace is full, and stays usable
  };

  explicit Error(const std::string& message, Kind kind = Kind::kInvalid)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace weir
