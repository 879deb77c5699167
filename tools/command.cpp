#include "tools/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "weir/detail/message.h"
#include "weir/detail/names.h"

namespace weir::tools {
namespace {

std::string join_choices(const std::vector<std::string>& choices, std::string_view separator) {
  std::string text;
  for (const std::string& choice : choices) {
    if (!text.empty()) text += separator;
    text += choice;
  }
  return text;
}

// A result that did not reach its file, on a full disk say, is no success.
Exit flush_output(Exit status) {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  return fail(Exit::kFailed, detail::concat("cannot write the output: ", std::strerror(errno)));
}

}  // namespace

Exit fail(Exit status, std::string_view message) {
  std::string line(message);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  std::fflush(stdout);
  std::fprintf(stderr, "weir: %s\n", line.c_str());
  return status;
}

Command::Command(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

Command::Command(const std::string& name, const std::string& help, const std::string& version)
    : Command(std::make_shared<CLI::App>(help, name)) {
  app_->set_version_flag("--version", name + " " + version);
  app_->get_formatter()->column_width(38);
}

Command::~Command() = default;

Command& Command::subcommand(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  // The parent's parser owns its children.
  const std::shared_ptr<CLI::App> child(app_, app_->add_subcommand(name, help));
  return *subcommands_.emplace_back(new Command(child));
}

void Command::option(const std::string& name, const std::string& help,
                     const std::string& value_name, Reader read, const std::string& initial,
                     Presence presence) {
  const auto named_read = [name, read = std::move(read)](const std::string& argument) {
    try {
      read(argument);
    } catch (const Error& error) {
      throw Error(name + ": " + error.what(), error.kind());
    }
  };
  app_->add_option_function<std::string>(name, named_read, help)
      ->type_name(value_name)
      ->default_str(initial)
      ->required(presence == Presence::kRequired);
}

void Command::flag(const std::string& name, const std::string& help, bool& target) {
  app_->add_flag_callback(name, [&target] { target = true; }, help);
}

void Command::text(const std::string& name, const std::string& help, std::string& target,
                   Presence presence) {
  const auto read = [&target](const std::string& argument) {
    if (argument.empty()) detail::refuse("the value is empty");
    target = argument;
  };
  option(name, help, "TEXT", read, target, presence);
}

void Command::choice(const std::string& name, const std::string& help, std::string& target,
                     const std::vector<std::string>& choices, Presence presence) {
  const auto read = [&target, choices](const std::string& argument) {
    const auto found = detail::find_name(choices, argument);
    if (found == choices.end()) {
      detail::refuse("'", argument, "' is not one of ", join_choices(choices, ", "));
    }
    target = *found;
  };
  option(name, help, join_choices(choices, "|"), read, target, presence);
}

void Command::size(const std::string& name, const std::string& help, std::uint64_t& target_bytes) {
  const auto read = [&target_bytes](const std::string& argument) {
    target_bytes = parse_size(argument);
  };
  option(name, help, "SIZE", read, target_bytes == 0 ? "" : format_size(target_bytes));
}

Exit Command::run(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
    return flush_output(dispatch());
  } catch (const CLI::Success& request) {  // --help or --version
    app_->exit(request);
    return flush_output(Exit::kSuccess);
  } catch (const CLI::ParseError& error) {
    return fail(Exit::kBadInput, detail::concat(error.what(), " (see --help)"));
  } catch (const Error& error) {
    return fail(Exit::kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return fail(Exit::kFailed, "out of memory");
  } catch (const std::exception& error) {
    return fail(Exit::kFailed, error.what());
  }
}

Exit Command::dispatch() {
  std::vector<std::string> names;
  for (const auto& command : subcommands_) {
    if (command->app_->parsed()) return command->dispatch();
    names.push_back(command->app_->get_name());
  }
  if (!action_) detail::refuse("name a command: ", join_choices(names, ", "), " (see --help)");
  return action_();
}

}  // namespace weir::tools
