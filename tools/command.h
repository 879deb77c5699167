// How a command declares its arguments. The parser behind it, CLI11, is slow to compile, so only
// command.cpp sees it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "tools/quantity.h"

namespace CLI {
class App;
}

namespace weir::tools {

// A weir::Error that leaves a command is printed in one line, and gives kBadInput. Any other
// exception gives kFailed.
enum class Exit : int {
  kSuccess = 0,
  kFailed = 1,    // a check failed, or the heap ran out
  kBadInput = 2,  // bad usage or input
};

// Prints "weir: <message>" to stderr, in one line and without control characters.
Exit fail(Exit status, std::string_view message);

//   Command& count = weir.subcommand("count", "Count sheep");
//   auto& sheep = count.state<int>();
//   count.number("--sheep", "How many", sheep, 1, 100);
//   count.on_run([&] { return count_to(sheep); });
//
// A name without dashes is a positional argument. An option's default is what its target holds.
class Command {
 public:
  // Takes the text of an argument, and throws a weir::Error if it is bad.
  using Reader = std::function<void(const std::string&)>;
  enum class Presence { kOptional, kRequired };

  Command(const std::string& name, const std::string& help, const std::string& version);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  Command& subcommand(const std::string& name, const std::string& help);
  void on_run(std::function<Exit()> action) { action_ = std::move(action); }
  // A new T that lives as long as the command: a home for the options' targets.
  template <class T>
  T& state() {
    const auto object = std::make_shared<T>();
    state_.push_back(object);
    return *object;
  }

  // `value_name` and `initial` are for the help text.
  void option(const std::string& name, const std::string& help, const std::string& value_name,
              Reader read, const std::string& initial = "",
              Presence presence = Presence::kOptional);
  void flag(const std::string& name, const std::string& help, bool& target);
  void text(const std::string& name, const std::string& help, std::string& target,
            Presence presence = Presence::kOptional);
  // Takes any letter case, and stores the spelling of `choices`.
  void choice(const std::string& name, const std::string& help, std::string& target,
              const std::vector<std::string>& choices, Presence presence = Presence::kOptional);
  void size(const std::string& name, const std::string& help, std::uint64_t& target_bytes);
  // A whole number that is not negative.
  template <std::integral T>
  void number(const std::string& name, const std::string& help, T& target, std::uint64_t min = 0,
              std::uint64_t max = std::numeric_limits<T>::max()) {
    const auto read = [&target, min, max](const std::string& argument) {
      target = static_cast<T>(parse_number(argument, min, max));
    };
    option(name, help, "N", read, target == 0 ? "" : std::to_string(target));
  }

  // Parses the arguments, runs the chosen subcommand and reports its errors.
  Exit run(int argc, const char* const* argv);

 private:
  explicit Command(std::shared_ptr<CLI::App> app);
  Exit dispatch();

  std::shared_ptr<CLI::App> app_;
  std::vector<std::unique_ptr<Command>> subcommands_;
  std::vector<std::shared_ptr<void>> state_;
  std::function<Exit()> action_;
};

}  // namespace weir::tools
