// Loading code, and the names that gdb and perf are given.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/frames/code_fixture.h"
#include "weir/detail/message.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Code, RefusesWhatCannotRun) {
  const auto refused = [](std::span<const std::uint8_t> bytes, const CodeInfo& info,
                          const char* why) {
    EXPECT_THAT([&] { const Code code(bytes, info); }, ThrowsMessage<Error>(HasSubstr(why)));
  };
  refused({}, {}, "nothing was emitted");
  refused(returning(1), {.isa = kHostIsa == Isa::kX64 ? Isa::kA64 : Isa::kX64}, "this machine");
  refused(returning(1), {.size_bytes = 12}, "describes 12");
  refused(returning(1), {.ranges = {{.name = "long", .end = 9}}}, "'long' lies outside");
}

TEST(Code, IsWrittenOnceForItsFinalAddress) {
  for (const bool refuses_moves : {false, true}) {
    StrictMapper mapper;
    mapper.refuses_moves = refuses_moves;
    const Code neighbour(returning(1), {}, {.mapper = &mapper});
    int calls = 0;
    const auto write = [&](std::span<std::uint8_t> bytes, Address start) {
      std::memcpy(bytes.data(), &start, bytes.size());
      ++calls;
    };
    const Code code({.size_bytes = 8}, write, {.mapper = &mapper});
    EXPECT_EQ(*code.start().as<Address>(), code.start());
    EXPECT_EQ(calls, 1);
  }
}

TEST(Code, LeavesAdoptedMemoryAlone) {
  const Code owner(returning(5), {});
  EXPECT_EQ(result_of(Code::adopt(owner.start(), owner.info())), 5);
  EXPECT_EQ(result_of(owner), 5);
}

TEST(Code, MovesAndMayBeEmpty) {
  Code code;
  EXPECT_FALSE(code.start());
  EXPECT_EQ(code.info().size_bytes, 0U);
  code = Code(returning(4), {});
  const Code moved = std::move(code);
  EXPECT_EQ(result_of(moved), 4);
  EXPECT_EQ(moved.info().size_bytes, 8U);
}

CodeInfo two_named_ranges() {
  return {.ranges = {{.name = "first", .end = 8}, {.name = "two\nlines", .begin = 16, .end = 48}}};
}

TEST(CodeNames, ReachPerfOnRequest) {
  const std::string path = detail::concat("/tmp/perf-", getpid(), ".map");
  std::remove(path.c_str());
  const Code unlisted(returning(1, 48), two_named_ranges());
  const Code code(returning(1, 48), two_named_ranges(), {.perf_map = true});
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  std::remove(path.c_str());

  const auto at = [&](int offset) { return detail::hex((code.start() + offset).bits()).substr(2); };
  EXPECT_EQ(text, at(0) + " 8 first\n" + at(8) + " 8 weir_code\n" + at(16) + " 20 two lines\n");
}

TEST(CodeNames, AreKnownToGdbWhileTheCodeLives) {
  const auto before = names_known_to_gdb();
  std::vector<Code> codes(3);
  for (Code& code : codes) code = Code(returning(1, 48), two_named_ranges());
  for (const std::size_t index : {1U, 2U, 0U}) {
    const std::uint64_t start = codes[index].start().bits();
    EXPECT_EQ(names_known_to_gdb()[start], "first");
    EXPECT_EQ(names_known_to_gdb()[start + 16], "two\nlines");
    codes[index] = {};
    EXPECT_FALSE(names_known_to_gdb().contains(start));
  }
  EXPECT_EQ(names_known_to_gdb(), before);
}

// The names in a process's perf map, which is then removed.
std::vector<std::string> take_perf_names(pid_t process) {
  const std::string path = detail::concat("/tmp/perf-", process, ".map");
  std::vector<std::string> names;
  std::ifstream file(path);
  for (std::string start, size, name; file >> start >> size >> name;) names.push_back(name);
  std::remove(path.c_str());
  return names;
}

// Runs `body` in a child, and gives its pid if that gave true.
std::optional<pid_t> in_child(const auto& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // ends a child that hangs
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? std::optional(child) : std::nullopt;
}

TEST(CodeAndFork, AChildLoadsAndUnloadsWhateverOtherThreadsWereDoing) {
  std::vector<Code> inherited;
  inherited.reserve(2000);
  const auto load = [](std::uint16_t number) { return Code(returning(number), with_frame("f")); };
  for (std::uint16_t i = 0; i < 2000; ++i) inherited.push_back(load(i));
  const auto churn = [&](const std::stop_token& stop) {
    std::vector<Code> codes(3000);
    for (std::size_t i = 0; !stop.stop_requested(); ++i) {
      ASSERT_EQ(result_of(codes[i % codes.size()] = load(7)), 7);
    }
  };
  const std::jthread first(churn), second(churn);

  for (int round = 0; round < 200; ++round) {
    ASSERT_TRUE(in_child([&] {
      const Code code = load(9);
      const bool runs = result_of(code) == 9 && result_of(inherited[5]) == 5;
      inherited[5] = {};
      return runs && names_known_to_gdb().contains(code.start().bits());
    })) << round;
    ASSERT_EQ(result_of(inherited[5]), 5);
  }
}

TEST(CodeAndFork, NeitherSeesWhatTheOtherLoadsAtOneAddress) {
  const Code neighbour(returning(1), {});
  std::array<int, 2> to_child{}, to_parent{};
  ASSERT_EQ(pipe(to_child.data()) | pipe(to_parent.data()), 0);
  const pid_t child = fork();
  const bool is_child = child == 0;
  const Code code(returning(is_child ? 2 : 3), {});
  Address start = code.start();
  const bool have_met = write((is_child ? to_parent : to_child)[1], &start, 8) == 8 &&
                        read((is_child ? to_child : to_parent)[0], &start, 8) == 8;
  if (is_child) _exit(result_of(code));

  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  for (const int end : {to_child[0], to_child[1], to_parent[0], to_parent[1]}) close(end);
  ASSERT_TRUE(have_met);
  EXPECT_EQ(start, code.start());
  EXPECT_EQ(WEXITSTATUS(status), 2);
  EXPECT_EQ(result_of(code), 3);
}

Code listed(const char* name) { return {returning(1), with_frame(name), {.perf_map = true}}; }

TEST(CodeAndFork, AChildHasItsOwnPerfMapWithWhatItInherited) {
  take_perf_names(getpid());
  const Code kept = listed("kept");
  listed("unloaded");
  const std::optional<pid_t> child = in_child([] {
    take_perf_names(getpid());
    return result_of(listed("child1")) + result_of(listed("child2")) == 2;
  });
  listed("parent");
  EXPECT_THAT(take_perf_names(getpid()), ::testing::ElementsAre("kept", "unloaded", "parent"));
  ASSERT_TRUE(child);
  EXPECT_THAT(take_perf_names(*child), ::testing::ElementsAre("kept", "child1", "child2"));
}

TEST(CodeNames, StopAtTheFileSizeLimitWithAWholeLine) {
  const std::optional<pid_t> child = in_child([] {
    take_perf_names(getpid());
    const rlimit limit = {100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      for (;;) listed("function");
    } catch (const Error& error) {
      return error.kind() == Error::Kind::kSystem;
    }
  });
  ASSERT_TRUE(child);
  const std::vector<std::string> names = take_perf_names(*child);
  EXPECT_FALSE(names.empty());
  EXPECT_THAT(names, ::testing::Each("function"));
}

TEST(CodeWithoutMemory, IsNotLoadedAtAll) {
  take_perf_names(getpid());
  const std::vector<std::uint8_t> bytes = returning(2);
  const CodeInfo info = with_frame("a_function_with_a_long_name");
  const Code owner(bytes, {});
  StrictMapper mapper;
  const CodeOptions options = {.perf_map = true, .mapper = &mapper};
  Address start;
  const Code::Writer write = [&](std::span<std::uint8_t> target, Address at) {
    std::ranges::copy(bytes, target.begin());
    start = at;
  };
  const std::function<Code()> ways[] = {
      [&] { return Code(bytes, info, options); }, [&] { return Code(info, write, options); },
      [&] { return Code::adopt(start = owner.start(), info, options); }};

  for (const auto& load : ways) {
    for (const bool has_neighbour : {false, true}) {
      Code neighbour, code;
      if (has_neighbour) neighbour = Code(returning(1), {}, {.mapper = &mapper});
      const std::size_t mapped_bytes = mapper.mapped_bytes;
      const auto known_to_gdb = names_known_to_gdb();
      const auto check = [&] {
        EXPECT_EQ(mapper.mapped_bytes, mapped_bytes);
        EXPECT_EQ(names_known_to_gdb(), known_to_gdb);
        EXPECT_FALSE(has_unwind_data(start));
        EXPECT_THAT(take_perf_names(getpid()), ::testing::IsEmpty());
        EXPECT_TRUE(!has_neighbour || result_of(neighbour) == 1);
      };
      EXPECT_GT(fail_each_new([&] { code = load(); }, check), 10U);
      EXPECT_EQ(result_of(code), 2);
      EXPECT_TRUE(has_unwind_data(code.start()));
      EXPECT_EQ(take_perf_names(getpid()).size(), 1U);

      const test_support::FailingNew failing(0, test_support::FailingNew::Mode::kForGood);
      code = {};
      EXPECT_FALSE(failing.has_failed());
    }
  }
}

TEST(CodeWithoutMemory, IsNotAttachedAndLeavesTheConstantsWithTheCaller) {
  struct CountingHeap {
    Registration register_code(Address, const CodeInfo&, std::unique_ptr<int>&& given) {
      constants = std::move(given);
      ++registrations;
      return Registration([this] { --registrations; });
    }
    std::unique_ptr<int> constants;
    int registrations = 0;
  } heap;
  Code code(returning(1), {});
  code.attach(heap, std::unique_ptr<int>());  // the first needs no memory
  auto constants = std::make_unique<int>(1);
  const auto check = [&] {
    EXPECT_EQ(heap.registrations, 1);
    EXPECT_NE(constants, nullptr);
  };
  EXPECT_GT(fail_each_new([&] { code.attach(heap, std::move(constants)); }, check), 0U);
  EXPECT_EQ(heap.registrations, 2);
  code = {};
  EXPECT_EQ(heap.registrations, 0);
}

}  // namespace
}  // namespace weir::test
