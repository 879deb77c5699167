// A dump shows what keeps code loaded, and what code keeps.
#include "weir/dump.h"
#include "tests/code_objects/support.h"
#include "tests/dump/support.h"

namespace weir::test {
namespace {

TEST(CodeObjectDump, HasTheConstantsAsEdgesAndTheFrameAsRoot) {
  using testing::ContainsRegex;
  for (const DumpFormat format : dump::test::kAllFormats) {
    SCOPED_TRACE(name_of(format));
    CodeHeap world(options_for(kHeapKinds[0]));
    const dump::test::ScratchFolder folder;
    world.run_reader(world.make_cycle().start,
                     [&] { dump_heap(world.mutator, folder / "dump", {.format = format}); });
    EXPECT_THAT(dump::test::heap_lines(dump::load_dump(folder / "dump")),
                testing::UnorderedElementsAre(
                    ContainsRegex("^. Code 'Code' 16\\+[0-9]{3,}$"),
                    ContainsRegex("^. Cell 'Cell' 24\\+0$"), ContainsRegex("^. \\[0\\] .$"),
                    ContainsRegex("^. next .$"), ContainsRegex("^stack of thread 1: .$")));
  }
}

}  // namespace
}  // namespace weir::test
