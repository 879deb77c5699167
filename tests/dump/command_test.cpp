// Runs `weir dump` as a user does.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include "tests/dump/support.h"

namespace weir::dump::test {
namespace {

using testing::HasSubstr;

class DumpCommand : public testing::Test {
 public:
  DumpCommand() { write_file(folder / "in", pairs); }

  // The arguments go through the shell, in the scratch folder. Gives the exit status.
  int run(const std::string& arguments) {
    const std::string line = concat("cd '", (folder / ".").native(), "' && " WEIR_COMMAND " dump ",
                                    arguments, " >stdout 2>stderr");
    const int status = std::system(line.c_str());
    output = read_file(folder / "stdout");
    errors = read_file(folder / "stderr");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void expect_error(const std::string& arguments, int status, const std::string& message) {
    EXPECT_EQ(run(arguments), status) << arguments;
    EXPECT_THAT(errors, testing::StartsWith("weir: " + message));
    EXPECT_EQ(errors.find('\n'), errors.size() - 1);
    EXPECT_EQ(output, "");
  }

  const ScratchFolder folder;
  std::string pairs = read_file(fixture("pairs-v1.rawheap"));
  std::string output;
  std::string errors;
};

TEST_F(DumpCommand, SummarisesARawheapAndItsConversionAlike) {
  const std::string tables = R"(: 4 objects, 80 B

       Count   Shallow bytes  Retained bytes  Type
           2              48              80  PAIR
           2              32              32  HCLASS

 Retained bytes  Object
             80  PAIR "top" @7
             32  HCLASS @5
)";
  ASSERT_EQ(run("summary in"), 0);
  EXPECT_EQ(output, "rawheap1" + tables);
  ASSERT_EQ(run("convert in out"), 0);
  EXPECT_EQ(output + errors, "");
  ASSERT_EQ(run("summary out"), 0);
  EXPECT_EQ(output, "heapsnapshot" + tables);

  ASSERT_EQ(run("summary in --top 1"), 0);
  EXPECT_THAT(output, HasSubstr("PAIR\nand 1 more types"));
  ASSERT_EQ(run("summary in --json"), 0);
  EXPECT_THAT(
      output,
      HasSubstr(R"("name": "PAIR", "count": 2, "shallow_bytes": 48, "retained_bytes": 80)"));
}

TEST_F(DumpCommand, SaysWhyAnObjectLives) {
  ASSERT_EQ(run("why in @9"), 0);
  EXPECT_EQ(output, "root -> PAIR \"top\" @7\n  .car -> PAIR @9\n");
  ASSERT_EQ(run("why in 9 --json"), 0);
  EXPECT_THAT(output, HasSubstr(R"({"via": ".car", "id": 9,)"));

  pairs[204] |= 1;  // the car becomes weak
  write_file(folder / "weak", pairs);
  expect_error("why weak 9", 1, "no strong path leads from a root to PAIR @9");
}

// The value is also on the stack, as the result of an expression often is.
TEST_F(DumpCommand, FollowsAWeakMapsKeyAndNotItsTable) {
  write_file(folder / "in", read_file(fixture("v8-weak-map.heapsnapshot")));
  ASSERT_EQ(run("why in 13"), 0);
  EXPECT_EQ(output, R"(root -> global @3
  .holder -> Holder @9
  .key -> Key @11
  .1 / part of key (Key @11) -> value (Value @13) pair in WeakMap (table @7) -> Value @13
)");
  ASSERT_EQ(run("why in 21"), 0);
  EXPECT_EQ(output, "(Stack roots) -> Local @21\n");
  ASSERT_EQ(run("summary in"), 0);
  EXPECT_THAT(output, HasSubstr(" 5104  Key @11\n"));
  EXPECT_THAT(output, HasSubstr(" 96  WeakMap @5\n"));
  EXPECT_THAT(output, HasSubstr(" 80  (object shape)\n"));
  EXPECT_THAT(output, HasSubstr(" 8  (wasm object)\n"));
}

TEST_F(DumpCommand, SaysHowMuchIsUnreachable) {
  ASSERT_EQ(run("summary in --json"), 0);
  EXPECT_THAT(output, HasSubstr(R"("unreachable_objects": 0, "unreachable_bytes": 0,)"));

  pairs[204] |= 1;  // the car becomes weak
  write_file(folder / "in", pairs);
  ASSERT_EQ(run("summary in"), 0);
  EXPECT_THAT(output,
              testing::StartsWith("rawheap1: 4 objects, 80 B\nunreachable: 1 of them, 24 B\n\n"));
  ASSERT_EQ(run("summary in --json"), 0);
  EXPECT_THAT(output, HasSubstr(R"("unreachable_objects": 1, "unreachable_bytes": 24,)"));
}

// The ids of the last two objects have the same lower half.
TEST_F(DumpCommand, TakesAndPrintsJuliasIdsWhole) {
  write_file(folder / "in", read_file(fixture("julia.heapsnapshot")));
  for (const std::string id : {"139642271703040", "@139642271703040", "0x7f0100002000"}) {
    ASSERT_EQ(run("why in " + id), 0);
    EXPECT_EQ(output, R"(GC roots -> (jl_task_t) "Task" @139637976731648
  .storage -> Memory{Any} @139637976735744
  [?] -> (String) "hello" @139642271703040
)");
  }
  ASSERT_EQ(run("summary in --json"), 0);
  EXPECT_THAT(output, HasSubstr(R"({"id": 139637976731648, "hash": 0,)"));
}

TEST_F(DumpCommand, NamesTheRootGroupAfterAConversion) {
  write_file(folder / "in", read_file(fixture("weir-0.1-v2.rawheap")));
  const Graph graph = load_dump(folder / "in");
  const std::string group = graph.root_runs.at(0).group;
  const std::uint64_t id = graph.id_of(graph.edges[0].to);
  ASSERT_EQ(run("convert in out"), 0);
  ASSERT_EQ(run(concat("why out ", id)), 0);
  EXPECT_THAT(output, testing::StartsWith(group + " -> "));
  ASSERT_EQ(run(concat("why out --json ", id)), 0);
  EXPECT_THAT(output, HasSubstr(concat(R"({"via": "root", "group": ")", group, "\",")));
}

TEST_F(DumpCommand, NeverPrintsTerminalEscapes) {
  write_file(folder / "in", pairs.replace(pairs.find("top"), 3,
                                          "\x1b"
                                          "c\x9b"));
  for (const char* arguments : {"summary in", "summary in --json", "why in 9", "why in 9 --json"}) {
    ASSERT_EQ(run(arguments), 0);
    EXPECT_THAT(output, testing::AnyOf(HasSubstr(R"(\x1bc\x9b)"), HasSubstr(R"(\u001bc\ufffd)")));
    EXPECT_EQ(output.find_first_of("\x1b\x9b"), std::string::npos);
  }
}

TEST_F(DumpCommand, BadInputIsOneLineAndExit2) {
  write_file(folder / "cut", pairs.substr(0, 400));
  expect_error("summary cut", 2, "cut: offset 392: the trailer does not fit");
  expect_error("convert cut out", 2, "cut: offset 392");
  expect_error("why cut 7", 2, "cut: offset 392");
  expect_error("summary absent", 2, "cannot read absent: No such file");
  expect_error("summary .", 2, "cannot read .: Is a directory");
  expect_error("why in 11", 2, "in has no object with the id 11");
  expect_error("why in seven", 2, "ID");
  expect_error("convert in ./in", 2, "the output would replace the input");
  expect_error("convert in absent/out", 2, "cannot write absent/out");
  EXPECT_THAT(folder.list(), testing::UnorderedElementsAre("in", "cut", "stdout", "stderr"));
  EXPECT_EQ(read_file(folder / "in"), pairs);
}

}  // namespace
}  // namespace weir::dump::test
