// Dumps a random heap in each format, for checks with other tools. Beside each dump, a .txt file
// lists the graph as the model has it.
//
//   dump_sample PREFIX SEED REFS OBJECTS TYPES
#include <cstdio>

#include "tests/dump/random_heap.h"

int main(int argc, char** argv) {
  using namespace weir::dump::test;
  if (argc != 6) {
    std::fputs("usage: dump_sample PREFIX SEED REFS OBJECTS TYPES\n", stderr);
    return 2;
  }
  RandomHeap heap({.seed = std::stoul(argv[2]),
                   .refs = weir::parse_ref_encoding(argv[3]),
                   .object_count = std::stoul(argv[4]),
                   .type_count = std::stoul(argv[5])});
  const auto save = [&](weir::DumpFormat format, const char* suffix, const char* extension) {
    heap.dump(concat(argv[1], suffix, extension), format);
    std::string text;
    for (const std::string& line : heap.expected_lines(format)) text += line + "\n";
    write_file(concat(argv[1], suffix, ".txt"), text);
  };
  save(weir::DumpFormat::kRawHeap1, "-v1", ".rawheap");
  save(weir::DumpFormat::kRawHeap2, "-v2", ".rawheap");
  save(weir::DumpFormat::kHeapSnapshot, "", ".heapsnapshot");
}
