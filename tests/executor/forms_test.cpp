// What a run on one thread cannot show: the order of accesses, what is refused, and that Weir's own
// code is not.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "encodings.h"
#include "verify/generate/random_config.h"
#include "verify/generate/random_specimen.h"
#include "weir/detail/message.h"

namespace weir::executor_test {
namespace {

using namespace testing::proofs;
using ::testing::HasSubstr;

// Every condition holds, and so every address is aligned.
class Diary : public Environment {
 public:
  Term load(const Access& access) override {
    note("load", access);
    return variable("loaded", 8 * access.bytes);
  }
  void store(const Access& access, Term) override { note("store", access); }
  void fence(Fence kind) override {
    text += std::array{"full fence;", "store fence;", "load fence;"}[std::size_t(kind)];
  }
  bool decide(Term) override { return true; }
  bool exclusive_store_succeeds() override { return true; }

  std::string text;

 private:
  void note(const char* verb, const Access& access) {
    text += detail::concat(
        verb, std::array{"", " acquire-pc", " acquire", " release"}[std::size_t(access.order)],
        std::array{"", " exclusive", " atomic"}[std::size_t(access.atomicity)], ";");
  }
};

// The accesses and fences, and then the reason for any stop.
std::string story_of(Isa isa, const Bytes& code) {
  Executor executor(isa, code, 0);
  Cpu cpu = Cpu::unknown(isa);
  Diary diary;
  while (cpu.pc < code.size()) {
    const Step step = executor.step(cpu, diary);
    if (step.kind != Step::Kind::kNext)
      return diary.text + (step.kind == Step::Kind::kRefused ? "refused: " : "") + step.reason;
  }
  return diary.text;
}

std::string x64_story(const Bytes& code) { return story_of(Isa::kX64, code); }

std::string a64_story(std::initializer_list<std::uint32_t> words) {
  Bytes code;
  for (const std::uint32_t word : words)
    std::ranges::copy(bytes_of(word), std::back_inserter(code));
  return story_of(Isa::kA64, code);
}

TEST(Executor, ReportsTheOrderOfX64Accesses) {
  EXPECT_EQ(x64_story({0x01, 0x08}), "load;store;");                            // add [rax], ecx
  EXPECT_EQ(x64_story({0xf0, 0x01, 0x08}), "load atomic;store atomic;");        // lock add
  EXPECT_EQ(x64_story({0x87, 0x08}), "load atomic;store atomic;");              // xchg
  EXPECT_EQ(x64_story({0x0f, 0xb1, 0x0b}), "load;store;");                      // cmpxchg
  EXPECT_EQ(x64_story({0xf0, 0x0f, 0xb1, 0x0b}), "load atomic;store atomic;");  // lock cmpxchg
  EXPECT_EQ(x64_story({0x0f, 0xae, 0xf0, 0x0f, 0xae, 0xf8, 0x0f, 0xae, 0xe8}),
            "full fence;store fence;load fence;");
}

TEST(Executor, ReportsTheOrderOfA64Accesses) {
  EXPECT_EQ(a64_story({0xf9400020, 0xf9000020}), "load;store;");                  // ldr, str
  EXPECT_EQ(a64_story({0xc8dffc20, 0xc89ffc20}), "load acquire;store release;");  // ldar, stlr
  EXPECT_EQ(a64_story({0xf8bfc020}), "load acquire-pc;");                         // ldapr
  EXPECT_EQ(a64_story({0xc85f7c20, 0xc8027c20}), "load exclusive;store exclusive;");
  EXPECT_EQ(a64_story({0xc85ffc20, 0xc802fc20}), "load acquire exclusive;store release exclusive;");
  EXPECT_EQ(a64_story({0xc8a07c41}), "load atomic;store atomic;");                  // cas
  EXPECT_EQ(a64_story({0xc8e07c41}), "load acquire atomic;store atomic;");          // casa
  EXPECT_EQ(a64_story({0xc8e0fc41}), "load acquire atomic;store release atomic;");  // casal
  EXPECT_EQ(a64_story({0xf8608041}), "load atomic;store release atomic;");          // swpl
  EXPECT_EQ(a64_story({0xf8e08041}), "load acquire atomic;store release atomic;");  // swpal
  EXPECT_EQ(a64_story({0xf8e0805f}), "load atomic;store release atomic;");          // into xzr
  EXPECT_EQ(a64_story({0xd5033bbf, 0xd5033abf, 0xd50339bf}), "full fence;store fence;load fence;");
}

TEST(Executor, RefusesByName) {
  EXPECT_EQ(x64_story({0x90, 0x48, 0xf7, 0xf1}),
            "refused: the executor does not know the form 'div r64' of 'div rcx' at offset 0x1");
  EXPECT_EQ(a64_story({0xd50337bf}),
            "refused: the executor does not know the form 'dmb nsh' of 'dmb nsh' at offset 0x0");
  EXPECT_THAT(x64_story({0x06}), HasSubstr("'.byte 0x6'"));
  EXPECT_THAT(x64_story({0x88, 0xe0}), HasSubstr("'mov r8, other' of 'mov al, ah'"));
  EXPECT_THAT(x64_story({0x64, 0x8b, 0x00}), HasSubstr("with a prefix"));
  EXPECT_THAT(x64_story({0x63, 0xd3}), HasSubstr("with a prefix"));  // movsxd without REX.W
  EXPECT_THAT(x64_story({0x0f, 0xaf, 0xc1, 0x70, 0x00}), HasSubstr("a flag that is not modelled"));
  EXPECT_THAT(a64_story({0x1a9fe7f8}), HasSubstr("'cset w, always'"));
  EXPECT_THAT(a64_story({0xc800fc20}), HasSubstr("unpredictable"));  // stlxr w0, x0, [x1]
  EXPECT_THAT(a64_story({0xc85ffc20, 0xd5033f5f, 0xc802fc20}),
              HasSubstr("refused: no exclusive load"));  // clrex
}

TEST(Executor, FaultsOnAMisalignedA64Access) {
  EXPECT_THAT(a64_story({0xd2800081, 0xc8dffc20}),
              HasSubstr("no multiple of 8 in 'ldar"));  // x1 = 4
  EXPECT_THAT(a64_story({0xd2800101, 0x9100003f, 0xf94003e0}),
              HasSubstr("no multiple of 16"));  // sp = 8
}

TEST(Executor, AcceptsAllThatWeirEmits) {
  using namespace testing;
  const Machine machine;
  Random random(1);
  for (const Isa isa : {Isa::kX64, Isa::kA64}) {
    std::set<std::string> emitted;
    for (int i = 0; i < 30; i++) {
      const Sandbox sandbox(random_spec(random), WindowAt::kRegionBorder, machine);
      for (const RecipeInfo& info : all_recipes()) {
        const std::vector<Assembler> assemblers = assemblers_for(isa);
        const Assembler assembler = assemblers[random.below(assemblers.size())];
        const Specimen drawn =
            generate_specimen(sandbox, info.recipe, assembler, random, isa == kHostIsa);
        // Its registers are the host's.
        Specimen specimen = isa == kHostIsa ? drawn : Specimen::of(drawn.stub, isa, assembler);
        specimen.is_callable = drawn.is_callable;
        specimen.options.check_facts = drawn.options.check_facts;
        specimen.options.trash_temps = drawn.options.trash_temps;
        specimen.options.far_branches = drawn.options.far_branches;
        const Bytes code = emit_sample(sandbox.config(), specimen).bytes;
        Executor executor(isa, code, 0);
        for (std::uint64_t pc = 0; pc < code.size(); pc += executor.size_at(pc))
          emitted.insert(executor.form_at(pc));
      }
    }
    EXPECT_GT(emitted.size(), 50U);
    for (const std::string& form : Executor::accepted_forms(isa)) emitted.erase(form);
    EXPECT_THAT(emitted, ::testing::IsEmpty());
  }
}

}  // namespace
}  // namespace weir::executor_test
