// perf's jitdump, read as `perf inject --jit` reads it.
#include <elf.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "tests/support/failing_new.h"
#include "weir/code.h"
#include "weir/detail/message.h"
#include "weir/error.h"
#if defined(WEIR_TEST_HAS_C_API)
#include "weir/weir.h"
#endif

namespace weir {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

struct Record {
  std::uint64_t time_ns;
  std::uint32_t thread;
  Address start;
  std::string name;
  std::string code;
};

// Loads `bytes`, which never run, as one range.
Code load_named(const std::string& name, std::string_view bytes = "12345678",
                const CodeOptions& options = {.jitdump = true}) {
  const std::vector<std::uint8_t> code(bytes.begin(), bytes.end());
  return {code, {.ranges = {{.name = name, .end = std::uint32_t(code.size())}}}, options};
}

// The message of the Error of kind kSystem that a load throws.
std::string refusal_of_load(const CodeOptions& options = {.jitdump = true}) {
  try {
    load_named("refused", "12345678", options);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kSystem) return error.what();
  }
  return "";
}

// Each test has a folder of its own.
class Jitdump : public ::testing::Test {
 protected:
  void SetUp() override {
    static int count = 0;
    folder = fs::current_path() / detail::concat("jitdump-", getpid(), "-", ++count);
    fs::create_directory(folder);
    setenv("JITDUMPDIR", folder.c_str(), 1);
  }
  void TearDown() override {
    unsetenv("JITDUMPDIR");
    unsetenv("WEIR_JITDUMP");
    fs::remove_all(folder);
  }

  fs::path path(pid_t process = getpid()) const {
    return folder / detail::concat("jit-", process, ".dump");
  }

  // Also checks all that holds for every file.
  std::vector<Record> records(pid_t process = getpid()) const {
    const std::string file = contents_of(path(process));
    if (file.empty()) return {};
    const auto number = [&](std::size_t offset, std::size_t size_bytes) {
      std::uint64_t bits = 0;
      file.copy(reinterpret_cast<char*>(&bits), size_bytes, offset);
      return bits;
    };
    EXPECT_EQ(file.substr(0, 4), "DTiJ");
    EXPECT_EQ(number(4, 4), 1U);  // the version
    EXPECT_EQ(number(12, 4), kHostIsa == Isa::kX64 ? EM_X86_64 : EM_AARCH64);
    EXPECT_EQ(number(20, 4), process);
    EXPECT_EQ(number(32, 8), 0U);  // no flag: times are those of CLOCK_MONOTONIC

    std::vector<Record> all;
    std::set<std::uint64_t> indexes;
    for (std::size_t at = number(8, 4); at != file.size();) {
      const std::size_t end = at + number(at + 4, 4);
      if (end <= at + 56 || end > file.size()) {
        ADD_FAILURE() << "the record at " << at << " is not whole";
        break;
      }
      EXPECT_EQ(number(at, 4), 0U);  // a load
      EXPECT_EQ(number(at + 16, 4), process);
      EXPECT_EQ(number(at + 24, 8), number(at + 32, 8));
      EXPECT_TRUE(indexes.insert(number(at + 48, 8)).second);
      const std::size_t code_bytes = number(at + 40, 8);
      all.push_back({number(at + 8, 8), static_cast<std::uint32_t>(number(at + 20, 4)),
                     Address(number(at + 32, 8)), &file[at + 56],
                     file.substr(end - code_bytes, code_bytes)});
      at = end;
    }
    return all;
  }

  std::vector<std::string> names(pid_t process = getpid()) const {
    std::vector<std::string> all;
    for (const Record& record : records(process)) all.push_back(record.name);
    return all;
  }

  // The executable mappings of this process's file.
  int marker_count() const {
    std::ifstream mappings("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(mappings, line);) {
      count += line.ends_with(path().string()) && line.find(" r-xp ") != std::string::npos;
    }
    return count;
  }

  // Gives the id of a child in which `body` was true.
  static pid_t run_in_child(const auto& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body() ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    return child;
  }

  fs::path folder;
};

TEST_F(Jitdump, HasARecordForEachRange) {
  const std::vector<std::uint8_t> bytes = {'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i'};
  const CodeInfo info{
      .ranges = {{.name = "first", .end = 4}, {.name = "two\nlines", .begin = 6, .end = 9}}};
  const std::uint64_t before_ns = now_ns();
  const Code code(bytes, info, {.jitdump = true});

  const auto is = [&](const std::string& name, int offset, const std::string& text) {
    using namespace ::testing;
    return FieldsAre(AllOf(Ge(before_ns), Le(now_ns())), gettid(), code.start() + offset, name,
                     text);
  };
  EXPECT_THAT(records(), ElementsAre(is("first", 0, "abcd"), is("weir_code", 4, "ef"),
                                     is("two lines", 6, "ghi")));
  EXPECT_EQ(fs::status(path()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Jitdump, IsWrittenOnRequestAndMarkedOnce) {
  load_named("unlisted", "1234", {});
  setenv("WEIR_JITDUMP", "0", 1);
  load_named("unlisted", "1234", {});
  EXPECT_FALSE(fs::exists(path()));

  load_named("by option");
  setenv("WEIR_JITDUMP", "1", 1);
  load_named("by environment", "1234", {});
  EXPECT_THAT(names(), ElementsAre("by option", "by environment"));
  EXPECT_EQ(marker_count(), 1);
}

TEST_F(Jitdump, LiesInTmpByDefault) {
  unsetenv("JITDUMPDIR");
  const pid_t child = run_in_child([] { return bool(load_named("in tmp").start()); });
  const fs::path expected = detail::concat("/tmp/jit-", child, ".dump");
  EXPECT_THAT(contents_of(expected), HasSubstr("in tmp"));
  fs::remove(expected);
}

TEST_F(Jitdump, TellsTheUsesOfOneAddressApartByTime) {
  char memory[] = "old!";
  const auto adopt = [&](const char* name) {
    Code::adopt(Address::of(memory), {.size_bytes = 4, .ranges = {{.name = name, .end = 4}}},
                {.jitdump = true});
  };
  adopt("old");
  const std::uint64_t between_ns = now_ns();
  std::memcpy(memory, "new!", sizeof memory);
  adopt("new");

  using namespace ::testing;
  EXPECT_THAT(records(),
              ElementsAre(FieldsAre(Le(between_ns), _, Address::of(memory), "old", "old!"),
                          FieldsAre(Ge(between_ns), _, Address::of(memory), "new", "new!")));
}

TEST_F(Jitdump, OfAChildStartsWithWhatItInherited) {
  const Code first = load_named("first", "inherited");
  load_named("unloaded");
  const Code unlisted = load_named("unlisted", "1234", {});
  const Code second = load_named("second");
  const pid_t child = run_in_child([&] {
    load_named("child1");
    load_named("child2");
    return marker_count() == 1;
  });
  load_named("parent");
  EXPECT_THAT(names(), ElementsAre("first", "unloaded", "second", "parent"));
  ASSERT_THAT(names(child), ElementsAre("first", "second", "child1", "child2"));
  EXPECT_EQ(records(child)[0].code, "inherited");
}

TEST_F(Jitdump, ReplacesThatOfAnEarlierProcessWithTheSameId) {
  std::ofstream(path()) << std::string(1000, 'x');
  load_named("fresh");
  EXPECT_THAT(names(), ElementsAre("fresh"));
}

TEST_F(Jitdump, StartsAgainIfItIsRemoved) {
  const Code kept = load_named("kept");
  fs::remove(path());
  load_named("later");
  EXPECT_THAT(names(), ElementsAre("kept", "later"));
  EXPECT_EQ(marker_count(), 1);
}

TEST_F(Jitdump, SparesTheFilesOfAHostThatClosesAllDescriptors) {
  const fs::path own = folder / "own";
  const pid_t child = run_in_child([&] {
    load_named("before");
    for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
    for (int i = 3; i < 64; ++i) open(own.c_str(), O_WRONLY | O_CREAT, 0600);
    return bool(load_named("after").start());
  });
  EXPECT_THAT(names(child), ElementsAre("before", "after"));
  EXPECT_EQ(fs::file_size(own), 0U);
}

TEST_F(Jitdump, StopsAtTheFileSizeLimitWithAWholeLoad) {
  const pid_t child = run_in_child([] {
    // The first load reads /proc/self/maps, which qemu emulates by writing a file.
    load_named("first");
    // Three more records fit, but each load has two.
    const rlimit limit = {320, 320};
    setrlimit(RLIMIT_FSIZE, &limit);
    const CodeInfo info{.ranges = {{.name = "a", .end = 4}, {.name = "b", .begin = 4, .end = 8}}};
    try {
      for (;;) Code(std::vector<std::uint8_t>(8), info, {.jitdump = true});
    } catch (const Error& error) {
      return error.kind() == Error::Kind::kSystem;
    }
  });
  EXPECT_THAT(names(child), ElementsAre("first", "a", "b"));
}

TEST_F(Jitdump, RefusesLinksAndAMissingFolder) {
  const fs::path own = folder / "own";
  std::ofstream(own) << "precious";
  fs::create_symlink(own, path());
  EXPECT_THAT(refusal_of_load(), HasSubstr(path().string()));
  fs::remove(path());
  fs::create_hard_link(own, path());
  EXPECT_THAT(refusal_of_load(), HasSubstr("has a second name"));
  EXPECT_EQ(contents_of(own), "precious");

  fs::remove_all(folder);
  EXPECT_THAT(refusal_of_load(), HasSubstr("No such file or directory"));
}

TEST_F(Jitdump, LosesALoadThatThePerfMapRefuses) {
  load_named("kept");
  const fs::path map = detail::concat("/tmp/perf-", getpid(), ".map");
  fs::remove(map);
  fs::create_directory(map);
  EXPECT_THAT(refusal_of_load({.perf_map = true, .jitdump = true}), HasSubstr(map.string()));
  fs::remove(map);
  EXPECT_THAT(names(), ElementsAre("kept"));
}

TEST_F(Jitdump, GetsNothingFromALoadWithoutMemory) {
  using test_support::FailingNew;
  const std::string name(40, 'n');
  const CodeInfo info{.ranges = {{.name = "a", .end = 4}, {.name = name, .begin = 4, .end = 8}}};
  const std::vector<std::uint8_t> bytes(8);
  Code code;
  for (std::uint64_t index = 0; !code.start(); ++index) {
    ASSERT_THAT(names(), IsEmpty()) << index;
    try {
      const FailingNew failing(index, FailingNew::Mode::kForGood);
      code = Code(bytes, info, {.jitdump = true});
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
  EXPECT_THAT(names(), ElementsAre("a", name));
  EXPECT_EQ(marker_count(), 1);

  const FailingNew failing(0, FailingNew::Mode::kForGood);
  code = {};
  EXPECT_FALSE(failing.has_failed());
}

#if defined(WEIR_TEST_HAS_C_API)
// libweir.so has a loader, and a loader's lock, of its own.
TEST_F(Jitdump, IsSharedByTwoCopiesOfWeir) {
  constexpr int kLoads = 200;
  weir_heap* heap = nullptr;
  ASSERT_EQ(weir_heap_new(nullptr, &heap), WEIR_OK);
  setenv("WEIR_JITDUMP", "1", 1);
  load_named("static");
  std::thread other([heap] {
    weir_recipe recipe{};
    recipe.struct_size = sizeof recipe;
    recipe.name = "load";
    for (int i = 0; i < kLoads; ++i) {
      weir_stub* stub = nullptr;
      ASSERT_EQ(weir_stub_new(heap, &recipe, &stub), WEIR_OK);
      weir_stub_free(stub);
    }
  });
  for (int i = 1; i < kLoads; ++i) load_named("static");
  other.join();
  weir_heap_free(heap);

  EXPECT_EQ(std::ranges::count(names(), "static"), kLoads);
  EXPECT_EQ(std::ranges::count(names(), "weir_load"), kLoads);
  EXPECT_EQ(marker_count(), 1);
}
#endif

}  // namespace
}  // namespace weir
