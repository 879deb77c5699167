// A dump that fails says why, leaves no file, and leaves the heap usable.
#include <sys/resource.h>
#include <sys/stat.h>

#include <thread>

#include "tests/dump/list_heap.h"

namespace weir::dump::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Makes writes fail as on a disk of that size.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

class DumpFaults : public FormatTest {
 public:
  static constexpr std::uint64_t kPairs = 20'000;

  DumpFaults() {
    push(kPairs);
    write_file(file, "an earlier dump");
  }

  void expect_no_harm() {
    EXPECT_THAT(folder.list(), ElementsAre("dump"));
    EXPECT_EQ(read_file(file), "an earlier dump");
    push();
    heap.collect();
    EXPECT_EQ(heap.verify(), std::nullopt);
    EXPECT_EQ(count_of_type(dump(), "Pair"), kPairs + 1);
  }
  void dump_to(const std::filesystem::path& path) {
    dump_heap(mutator, path, {.format = GetParam()});
  }
};
INSTANTIATE_TEST_SUITE_P(, DumpFaults, testing::ValuesIn(kAllFormats), format_name);

TEST_P(DumpFaults, AWriteThatFailsMidway) {
  std::optional<FileSizeLimit> limit;
  const auto fail_later = [&](std::string_view phase, std::uint64_t, std::uint64_t) {
    if (phase == "writing references") limit.emplace(300 << 10);
  };
  std::optional<Error> error;
  try {
    dump({.progress = fail_later});
  } catch (const Error& thrown) {
    error = thrown;
  }
  limit.reset();
  ASSERT_TRUE(error);
  EXPECT_EQ(error->kind(), Error::Kind::kSystem);
  EXPECT_EQ(error->what(), concat("cannot write ", file.native(), ": File too large"));
  expect_no_harm();
}

TEST_P(DumpFaults, APathThatCannotBeWritten) {
  EXPECT_THAT([&] { dump_to(folder / "missing/dump"); },
              ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT([&] { dump_to(folder / "."); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { dump_to(file / "below"); }, ThrowsMessage<Error>(HasSubstr("Not a directory")));
  EXPECT_THROW(dump_to(""), Error);
  EXPECT_THROW(dump_to(folder / "missing/"), Error);
  expect_no_harm();
}

TEST_P(DumpFaults, ACallbackThatThrows) {
  std::uint64_t calls = 0;
  const auto give_up = [&](Ref) -> std::uint64_t {
    if (++calls == kPairs) throw std::runtime_error("gave up");
    return 0;
  };
  DumpRequest request{file, {.format = GetParam(), .native_bytes = give_up}};
  EXPECT_EQ(dump_from_code(mutator.thread(), &request), 0);
  ASSERT_TRUE(request.error);
  EXPECT_THAT(request.error->what(), HasSubstr("gave up"));
  expect_no_harm();
}

TEST_P(DumpFaults, ATraceCallbackThatChangesItsMind) {
  std::vector<Value> slots(50, list.value());
  std::size_t shown = 1;
  const auto trace = [&](Ref, SlotVisitor& visitor) {
    for (std::size_t i = 0; i < shown; ++i)
      visitor.visit({Address::of(&slots[i]), SlotKind::kValue});
  };
  Root table(heap, mutator.allocate(heap.define_type({.name = "Table", .trace = trace})));
  const auto show_more = [&](std::string_view, std::uint64_t, std::uint64_t) { ++shown; };
  EXPECT_THAT([&] { dump({.progress = show_more}); },
              ThrowsMessage<Error>(HasSubstr("two answers")));
  table.set(Ref());
  shown = 0;
  expect_no_harm();
}

TEST_P(DumpFaults, StableIdsOfAnotherHeap) {
  Heap other({.max_bytes = 8 << 20});
  StableIds ids(other);
  EXPECT_THAT([&] { dump({.stable_ids = &ids}); }, ThrowsMessage<Error>(HasSubstr("another heap")));
  expect_no_harm();
}

using DumpTargets = FormatTest;
INSTANTIATE_TEST_SUITE_P(, DumpTargets, testing::ValuesIn(kAllFormats), format_name);

TEST_P(DumpTargets, APipeIsWrittenInPlace) {
  push(20'000);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  Graph graph;
  std::thread reader([&] { graph = load_dump(file); });
  dump_heap(mutator, file, {.format = GetParam()});
  reader.join();
  EXPECT_EQ(count_of_type(graph, "Pair"), 20'000);
  EXPECT_TRUE(std::filesystem::is_fifo(file));
}

TEST_P(DumpTargets, APipeThatLosesItsReaderIsAnError) {
  push(20'000);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  std::thread reader([&] { std::ifstream(file).get(); });
  EXPECT_THAT([&] { dump(); }, ThrowsMessage<Error>(HasSubstr("Broken pipe")));
  reader.join();
}

TEST_P(DumpTargets, ALinkStaysALink) {
  push();
  write_file(folder / "real", "old");
  std::filesystem::create_symlink("real", file);
  dump();
  EXPECT_TRUE(std::filesystem::is_symlink(file));
  EXPECT_EQ(count_of_type(load_dump(folder / "real"), "Pair"), 1);
}

// Nothing touches the elements of the large arrays, so they take no memory.
class DumpLimits : public testing::Test, public ListHeap {
 public:
  DumpLimits() : ListHeap({.max_bytes = 12ULL << 30, .workers = 1, .huge_pages = false}) {}

  void expect_refusal(const DumpOptions& options, const std::string& cause) {
    EXPECT_THAT([&] { dump(options); },
                ThrowsMessage<Error>(AllOf(HasSubstr(cause), HasSubstr(".heapsnapshot"))));
    EXPECT_THAT(folder.list(), testing::IsEmpty());
  }
};

TEST_F(DumpLimits, OnlyASnapshotHoldsAnObjectOf4GiB) {
  list.set(mutator.allocate_array(heap.define_data_array("Bytes", 1), (4ULL << 30) - 16));
  expect_refusal({.format = DumpFormat::kRawHeap1}, "Bytes has 4294967296 bytes");
  expect_refusal({.format = DumpFormat::kRawHeap2}, "Bytes has 4294967296 bytes");
  EXPECT_THAT(heap_lines(dump({.format = DumpFormat::kHeapSnapshot})),
              testing::Contains("3 Bytes 'Bytes' 4294967296+0"));
}

TEST_F(DumpLimits, ASmallRawheapHoldsAHeapAbove4GiB) {
  const Type& bytes = heap.define_data_array("Bytes", 1);
  push();
  for (const Field& field : {car, cdr}) {
    const Ref array = mutator.allocate_array(bytes, (3ULL << 30) - 16);
    mutator.store(list.ref(), field, array);
  }
  for (const DumpFormat format : kAllFormats) {
    const Graph graph = dump({.format = format});
    std::uint64_t total_bytes = 0;
    for (const Node& node : graph.nodes) total_bytes += node.self_bytes;
    EXPECT_EQ(total_bytes, (6ULL << 30) + 24);
  }
}

// V1 has a word for each word of an object that has slots.
TEST_F(DumpLimits, AFileOf4GiBIsRefusedBeforeItsFirstByte) {
  const auto size_of = [](Ref object) { return object.at<std::uint64_t>(kHeaderBytes); };
  const Type& blob =
      heap.define_type({.name = "Blob", .fields = {data("size"), ref("next")}, .size_of = size_of});
  for (int i = 0; i < 2; ++i) {
    const Ref object = mutator.allocate_sized(blob, 2ULL << 30);
    object.at<std::uint64_t>(kHeaderBytes) = 2ULL << 30;
    mutator.store(object, blob.field("next"), list.ref());
    list.set(object);
  }
  const FileSizeLimit no_bytes_at_all(0);
  expect_refusal({.format = DumpFormat::kRawHeap1}, "the format ends at 4 GiB");
}

TEST_F(DumpLimits, V2RefusesANativeSizeOf4GiB) {
  mutator.set_external_bytes(push(), 4ULL << 30);
  expect_refusal({.format = DumpFormat::kRawHeap2}, "4294967296 native bytes");
  EXPECT_THAT(heap_lines(dump({.format = DumpFormat::kRawHeap1})),
              testing::Contains("3 Pair 'Pair' 24+4294967296"));
}

}  // namespace
}  // namespace weir::dump::test
