// Runs every test of the fixture in each setting.
#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {

INSTANTIATE_TEST_SUITE_P(, CompiledStacks, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

}  // namespace weir::test
