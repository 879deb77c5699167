// Executable memory that is never writable, and stays in few mappings.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "tests/frames/code_fixture.h"
#include "weir/code_space.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

std::size_t resident_bytes(Address start, std::size_t size_bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  std::vector<unsigned char> states(size_bytes / page);
  EXPECT_EQ(mincore(start.as<void>(), size_bytes, states.data()), 0);
  return page * static_cast<std::size_t>(std::ranges::count_if(
                    states, [](unsigned char state) { return (state & 1) != 0; }));
}

// Those of the kernel's mappings that hold any of `codes`.
std::size_t mappings_of(const std::vector<Code>& codes) {
  std::vector<std::uint64_t> starts;
  starts.reserve(codes.size());
  for (const Code& code : codes) starts.push_back(code.start().bits());
  std::ranges::sort(starts);
  std::size_t count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const auto first = std::ranges::lower_bound(starts, std::stoull(line, nullptr, 16));
    const std::uint64_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (first != starts.end() && *first < end) ++count;
  }
  return count;
}

TEST(CodeMemory, NeedsNoWritableCodeAndReportsARefusalOfAllCode) {
  StrictMapper mapper;
  const Code first(returning(1), {}, {.mapper = &mapper});
  EXPECT_EQ(result_of(first), 1);
  const std::size_t mapped_bytes = mapper.mapped_bytes;

  for (bool* refusal : {&mapper.refuses_code, &mapper.refuses_memory}) {
    *refusal = true;
    try {
      const Code second(returning(2), {}, {.mapper = &mapper});
      ADD_FAILURE() << "the code was loaded";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::kSystem);
      EXPECT_THAT(error.what(), HasSubstr("executable memory"));
      EXPECT_THAT(error.what(), HasSubstr("Permission denied"));
    }
    *refusal = false;
    EXPECT_EQ(mapper.mapped_bytes, mapped_bytes);
    EXPECT_EQ(result_of(first), 1);
  }
  EXPECT_EQ(result_of(Code(returning(3), {}, {.mapper = &mapper})), 3);
}

TEST(CodeMemory, CannotBeWritten) {
  const Code code(returning(1), {});
  const Code neighbour(returning(2), {});
  EXPECT_DEATH(*code.start().as<volatile char>() = 0, "");
}

TEST(CodeMemory, SmallCodeSharesPagesAndGivesThemBack) {
  StrictMapper mapper;
  std::vector<Code> codes;
  codes.reserve(200);
  for (std::uint16_t i = 0; i < 200; ++i) {
    codes.emplace_back(returning(i), CodeInfo{}, CodeOptions{.mapper = &mapper});
    EXPECT_EQ(result_of(codes.back()), i);
    EXPECT_EQ(codes.back().start().bits() % 64, 0U);
  }
  for (std::uint16_t i = 0; i < 200; ++i) EXPECT_EQ(result_of(codes[i]), i);
  const Address first = codes.front().start();
  const auto page = static_cast<std::size_t>(getpagesize());
  EXPECT_LT(resident_bytes(first, mapper.mapped_bytes), codes.size() * 64 + page);
  codes.erase(codes.begin(), codes.end() - 1);
  EXPECT_EQ(resident_bytes(first, mapper.mapped_bytes), page);
  codes.clear();
  EXPECT_EQ(mapper.mapped_bytes, 0U);
}

TEST(CodeMemory, WorksWherePagesCannotBeMoved) {
  StrictMapper mapper;
  mapper.refuses_moves = true;
  {
    const Code first(returning(1), {}, {.mapper = &mapper});
    const Code second(returning(2), {}, {.mapper = &mapper});
    EXPECT_EQ(result_of(first), 1);
    EXPECT_EQ(result_of(second), 2);
  }
  EXPECT_EQ(mapper.mapped_bytes, 0U);
}

TEST(CodeMemory, EverySizeNearAPageFits) {
  const auto page = static_cast<std::size_t>(getpagesize());
  for (const std::size_t size : {page - 65, page - 64, page - 63, page, page + 1, 3 * page}) {
    const Code before(returning(1), {});
    std::vector<std::uint8_t> bytes = returning(2, size);
    bytes.back() = 0x5a;
    const Code code(bytes, {});
    const Code after(returning(3), {});
    EXPECT_EQ(std::memcmp(code.start().as<void>(), bytes.data(), size), 0) << size;
    EXPECT_EQ(result_of(before) * 100 + result_of(code) * 10 + result_of(after), 123) << size;
  }
}

TEST(CodeMemory, NewCodeAtAReusedAddressIsWhatRuns) {
  for (std::uint16_t i = 0; i < 300; ++i) {
    const Code first(returning(i), {});
    ASSERT_EQ(result_of(first), i);
    const Code second(returning(i ^ 0xffff), {});
    ASSERT_EQ(result_of(second), i ^ 0xffff);
  }
}

TEST(CodeMemory, CodeKeepsRunningWhileItsPageGrows) {
  for (int round = 0; round < 4; ++round) {
    std::vector<Code> codes;
    codes.emplace_back(returning(7), CodeInfo{});
    std::atomic<int> calls = 0;
    std::jthread runner([&calls, function = codes[0].entry<int()>()](const std::stop_token& stop) {
      for (; !stop.stop_requested(); calls = 1) ASSERT_EQ(function(), 7);
    });
    while (calls == 0) std::this_thread::yield();
    for (std::uint16_t i = 0; i < 60; ++i) codes.emplace_back(returning(i), CodeInfo{});
  }
}

TEST(CodeMemory, AForkedChildHasItsOwn) {
  const Code first(returning(1), {});
  const pid_t child = fork();
  if (child == 0) _exit(result_of(Code(returning(9), {})));
  const Code second(returning(2), {});
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 9);
  EXPECT_EQ(result_of(second), 2);
}

TEST(CodeMemory, StaysInFewMappings) {
  for (const bool is_in_space : {false, true}) {
    CodeSpace space;
    const CodeOptions options = {.space = is_in_space ? &space : nullptr};
    std::vector<Code> codes(3000);  // three MiB, in 750 pages
    for (Code& code : codes) code = Code(returning(1, 1000), {}, options);
    EXPECT_LE(mappings_of(codes), 2 * 3 + 33U);

    std::mt19937 random(1);
    for (int i = 0; i < 6000; ++i)
      codes[random() % codes.size()] = Code(returning(2, 1000), {}, options);
    EXPECT_LE(mappings_of(codes), 4 * 3 + 33U);
  }
}

TEST(CodeMemory, SynchronizesCoresWhereNewCodeNeedsThat) {
  StrictMapper mapper;
  const Code first(returning(1), {}, {.mapper = &mapper});
  const Code second(returning(2), {}, {.mapper = &mapper});
  EXPECT_EQ(mapper.synchronizations, kHostIsa == Isa::kA64 ? 2 : 0);
}

TEST(CodeMemory, GoesOnWhenASandboxBeginsToRefuseMoves) {
  StrictMapper mapper;
  const Code first(returning(1), {}, {.mapper = &mapper});
  const Code second(returning(2), {}, {.mapper = &mapper});
  mapper.refuses_moves = true;
  EXPECT_THROW(Code(returning(3), {}, {.mapper = &mapper}), Error);
  const Code fourth(returning(4), {}, {.mapper = &mapper});
  EXPECT_EQ(result_of(first) * 100 + result_of(second) * 10 + result_of(fourth), 124);
}

}  // namespace
}  // namespace weir::test
