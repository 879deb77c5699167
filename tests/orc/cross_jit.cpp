// The Jit of a cross build: the other end of cross_compiler.cpp.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tests/orc/jit.h"
#include "tests/orc/wire.h"
#include "weir/c/layouts.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void __register_frame(void* eh_frame);
extern "C" void __deregister_frame(void* eh_frame);
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::test {

class Jit::Impl {
 public:
  explicit Impl(Heap& heap) : heap_(heap) {
    void* const memory = mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) detail::refuse("there is no memory for the test's code");
    memory_ = Address::of(memory);
    start_compiler();
    wire_.send(heap.config().to_json(), memory_, kMemoryBytes, Address::of(weir_call_runtime));
    for (const char* name : {"memcpy", "memmove", "memset", "__gxx_personality_v0",
                             "_Unwind_Resume", "__cxa_begin_catch", "__cxa_end_catch"}) {
      ask(Message::kDefine, std::string(name), Address::of(dlsym(RTLD_DEFAULT, name)));
    }
  }

  ~Impl() {
    ask(Message::kQuit);
    waitpid(compiler_, nullptr, 0);
    close(wire_.descriptor);
    if (!code_.empty()) detail::fatal("the plugin has left code registered after its JIT ended");
    for (const Address eh_frame : unwind_data_) __deregister_frame(eh_frame.as<void>());
    munmap(memory_.as<void>(), kMemoryBytes);
  }

  std::uint64_t ask(const auto&... request) {
    wire_.send(request...);
    for (;;) {
      const auto message = wire_.receive<Message>();
      if (message == Message::kDone) return wire_.receive<std::uint64_t>();
      if (message == Message::kFailed) throw Error(wire_.receive<std::string>());
      handle(message, wire_.receive<Address>());
    }
  }

 private:
  static constexpr std::uint64_t kMemoryBytes = 64 << 20;

  void start_compiler() {
    char* const path = std::getenv("WEIR_CROSS_COMPILER");
    if (path == nullptr) detail::refuse("set WEIR_CROSS_COMPILER to the native orc_cross_compiler");
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      detail::refuse("there is no socket for the cross compiler");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    const std::array<char*, 2> arguments{path, nullptr};
    const int error = posix_spawn(&compiler_, path, &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    wire_.descriptor = ends[0];
    if (error != 0) detail::refuse(path, " does not start");
  }

  void handle(Message event, Address address) {
    switch (event) {
      case Message::kWrite: {
        char* const begin = address.as<char>();
        __builtin___clear_cache(begin, std::ranges::copy(wire_.receive<std::string>(), begin).out);
        return;
      }
      case Message::kUnwindData:
        __register_frame(unwind_data_.emplace_back(address).as<void>());
        return;
      case Message::kRegister:
        try {
          code_.emplace(address, heap_.register_code(address, wire_.receive<CodeInfo>()));
          wire_.send(std::string());
        } catch (const Error& error) {
          wire_.send(std::string(error.what()));
        }
        return;
      case Message::kDrop:
        code_.erase(address);
        return;
      default:
        detail::fatal("the cross compiler has sent something that is no event");
    }
  }

  Heap& heap_;
  Address memory_;
  pid_t compiler_ = 0;
  Wire wire_;
  std::vector<Address> unwind_data_;
  std::map<Address, Registration> code_;
};

Jit::Jit(Heap& heap) : impl_(std::make_unique<Impl>(heap)) {}
Jit::~Jit() = default;

void Jit::define(std::string_view name, Address address) {
  impl_->ask(Message::kDefine, std::string(name), address);
}
Unit Jit::add(const Source& source) { return static_cast<Unit>(impl_->ask(Message::kAdd, source)); }
Address Jit::find(std::string_view name) {
  return Address(impl_->ask(Message::kFind, std::string(name)));
}
void Jit::remove(Unit unit) { impl_->ask(Message::kRemove, unit); }

}  // namespace weir::test
