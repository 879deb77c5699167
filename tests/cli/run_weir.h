// Runs the weir command as a user does.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdio>
#include <string>

namespace weir {

struct Outcome {
  int status = 0;
  std::string output;
};

// The arguments go through the shell, in the folder of the config fixtures.
inline Outcome run_weir(const std::string& arguments, const std::string& redirection = "") {
  const std::string line =
      "cd '" WEIR_FIXTURES "' && { " WEIR_COMMAND " " + arguments + "; } " + redirection;
  std::FILE* const pipe = popen(line.c_str(), "r");
  Outcome outcome;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(c);
  const int status = pclose(pipe);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return outcome;
}

inline void expect_error(const std::string& arguments, int status, const std::string& cause) {
  const Outcome errors = run_weir(arguments, "2>&1 >/dev/null");
  SCOPED_TRACE("weir " + arguments + " said: " + errors.output);
  EXPECT_EQ(errors.status, status);
  EXPECT_TRUE(errors.output.starts_with("weir: "));
  EXPECT_NE(errors.output.find(cause), std::string::npos);
  EXPECT_EQ(errors.output.find('\n'), errors.output.size() - 1);
}

}  // namespace weir
