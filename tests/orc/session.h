// An LLJIT. session.cpp is the one file of this folder that includes LLVM's C++ headers, which take
// long to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "tests/orc/jit.h"
#include "weir/llvm_orc.h"

namespace weir::test {

// Memory of another process, which runs AArch64 code.
struct ForeignMemory {
  Address begin;
  std::uint64_t size_bytes = 0;
  std::function<void(Address, std::string_view bytes)> write;
  std::function<void(Address eh_frame)> register_unwind_data;
};

enum class Linker : std::uint8_t {
  kDefault,
  kBareJitLink,  // with none of LLJIT's plugins, so no exception may reach the code
  kRuntimeDyld,
};

struct SessionOptions {
  unsigned compile_threads = 0;
  Linker linker = Linker::kDefault;
  std::optional<ForeignMemory> foreign = {};
};

// Where another plugin than Weir's may make a link fail.
enum class LinkStep : std::uint8_t { kNone, kFixedUp, kFinalized, kEmitted };

// Each function throws an Error. With compile threads, any thread may call them.
class Session {
 public:
  explicit Session(const SessionOptions& options = {});
  ~Session();

  llvm::orc::LLJIT& jit();

  void define(std::string_view name, Address address);
  Unit add(const Source& source, const VmConfig& config);
  Address find(std::string_view name);
  void remove(Unit unit);
  // Removing `to` then removes both.
  void transfer(Unit from, Unit to);

  // Adds a plugin, after those that there are. Each link fails where `step` then says.
  void add_saboteur(const LinkStep& step);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::test
