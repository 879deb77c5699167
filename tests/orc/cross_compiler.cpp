// Compiles and links for a test that runs under qemu, and has this program's standard input for a
// socket. The lowering, JITLink and Weir's plugin all run here, at full speed, on AArch64 objects.
#include "orc/plugin.h"
#include "tests/orc/session.h"
#include "tests/orc/wire.h"

namespace weir::test {
namespace {

constexpr Wire kTest{STDIN_FILENO};

Registration register_with_test(Address start, const CodeInfo& info) {
  kTest.send(Message::kRegister, start, info);
  if (const auto refusal = kTest.receive<std::string>(); !refusal.empty()) throw Error(refusal);
  return Registration([start] { kTest.send(Message::kDrop, start); });
}

std::uint64_t answer(Session& session, const VmConfig& config, Message request) {
  switch (request) {
    case Message::kDefine: {
      const auto name = kTest.receive<std::string>();
      session.define(name, kTest.receive<Address>());
      return 0;
    }
    case Message::kAdd:
      return static_cast<std::uint64_t>(session.add(kTest.receive<Source>(), config));
    case Message::kFind:
      return session.find(kTest.receive<std::string>()).bits();
    case Message::kRemove:
      session.remove(kTest.receive<Unit>());
      return 0;
    default:
      detail::fatal("the test has sent something that is no request");
  }
}

void serve() {
  const VmConfig config = VmConfig::parse(kTest.receive<std::string>());
  const ForeignMemory memory{
      .begin = kTest.receive<Address>(),
      .size_bytes = kTest.receive<std::uint64_t>(),
      .write =
          [](Address address, std::string_view bytes) {
            kTest.send(Message::kWrite, address, std::string(bytes));
          },
      .register_unwind_data = [](Address eh_frame) { kTest.send(Message::kUnwindData, eh_frame); }};
  Session session({.foreign = memory});
  detail::add_plugin(detail::linking_layer_of(session.jit()),
                     {config.fingerprint(), kTest.receive<Address>(), register_with_test});

  for (Message request{}; (request = kTest.receive<Message>()) != Message::kQuit;) {
    try {
      const std::uint64_t result = answer(session, config, request);
      kTest.send(Message::kDone, result);
    } catch (const Error& error) {
      kTest.send(Message::kFailed, std::string(error.what()));
    }
  }
}

}  // namespace
}  // namespace weir::test

int main() {
  weir::test::serve();
  weir::test::kTest.send(weir::test::Message::kDone, std::uint64_t{0});
}
