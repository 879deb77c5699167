// The checker runs each recipe as LLVM compiles it, against the interpreter path.
//
// WEIR_LLVM_SEEDS=first,count checks that many sets of configs in each test, and not one.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <llvm-c/LLJIT.h>

#include "tests/llvm/seeds.h"
#include "tests/llvm/stub_text.h"
#include "tests/llvm/text_module.h"
#include "verify/generate/random_config.h"
#include "verify/generate/random_specimen.h"
#include "verify/run/ordering.h"
#include "weir/detail/heap_vm.h"
#include "weir/testing/checker.h"

namespace weir::test {
namespace {

enum class Pipeline : std::uint8_t { kNone, kO2, kO2AgainAfterLowering };

// Stands in for the trampoline, which links a record that only a real heap reads.
std::uint64_t call_entry(std::uint64_t (*entry)(std::uint64_t, std::uint64_t, std::uint64_t),
                         std::uint64_t thread, std::uint64_t first, std::uint64_t second) {
  return entry(thread, first, second);
}

// An object in this process, with no heap.
class LoadedObject {
 public:
  explicit LoadedObject(const std::string& bytes) {
    throw_if_failed(LLVMOrcCreateLLJIT(&jit_, nullptr));
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit_);
    LLVMOrcCSymbolMapPair exit{
        LLVMOrcLLJITMangleAndIntern(jit_, "weir_call_runtime"),
        {Address::of(&call_entry).bits(), {LLVMJITSymbolGenericFlagsExported, 0}}};
    throw_if_failed(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&exit, 1)));
    throw_if_failed(LLVMOrcLLJITAddObjectFile(
        jit_, library, LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "")));
  }
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject() { LLVMConsumeError(LLVMOrcDisposeLLJIT(jit_)); }

  Address find(const std::string& name) const {
    LLVMOrcExecutorAddress address = 0;
    throw_if_failed(LLVMOrcLLJITLookup(jit_, &address, name.c_str()));
    return Address(address);
  }

 private:
  LLVMOrcLLJITRef jit_ = nullptr;
};

// Any config of that preset and encoding whose runtime LLVM's code can call.
VmConfig draw_config(Barrier barrier, RefEncoding encoding, bool is_like_heap,
                     testing::Random& random) {
  for (;;) {
    VmSpec spec = testing::random_spec(random);
    if (spec.barrier != barrier || spec.refs.encoding != encoding ||
        detail::has_heap_layout(spec) != is_like_heap) {
      continue;
    }
    spec.frame_link_offset = detail::kHeapLayout.frame_link_offset;
    spec.anchor_sp_offset = spec.anchor_pc_offset = spec.anchor_fp_offset = spec.result_offset = {};
    try {
      return VmConfig(spec);
    } catch (const Error&) {
      continue;  // another word of the thread lies where the link does
    }
  }
}

// One stub of each recipe, and a checker for them.
class RecipeSet {
 public:
  RecipeSet(const VmConfig& config, testing::Random& random)
      : stubs_(draw_stubs(config, random)), checker_(config) {
    for (Stub& stub : stubs_) {
      const TypeInfo type = checker_.type(stub.type.layout, random.one_in(2));
      stub.type.descriptor = type.descriptor;
      stub.type.super_check_offset = type.super_check_offset;
      stub.constant = checker_.weak_constant();
      stub.root = checker_.root();
    }
  }

  const VmConfig& config() const { return checker_.config(); }

  TextModule::Object compile(const VmConfig& config, Pipeline pipeline, Isa isa) const {
    std::string text;
    for (const Stub& stub : stubs_) text += stub_text(stub, config->refs, name(stub));
    TextModule module(text, isa, pipeline != Pipeline::kNone);
    for (const Stub& stub : stubs_) ir::define_type(*module, name(stub) + ".type", stub.type);
    ir::prepare(*module, config);
    if (pipeline != Pipeline::kNone) module.run_passes();
    ir::lower(*module, config);
    if (pipeline == Pipeline::kO2AgainAfterLowering) module.run_passes();
    return module.compile();
  }

  std::vector<std::string> mismatches(const TextModule::Object& object, std::uint64_t seed) {
    constexpr std::uint64_t kCases = 200;
    const LoadedObject loaded(object.bytes);
    std::vector<std::string> found;
    for (const Stub& stub : stubs_) {
      const auto size = static_cast<std::uint32_t>(object.functions.at(name(stub)).size());
      const testing::Report report =
          checker_.check(stub, testing::Candidate(loaded.find(name(stub)), size), {kCases, seed});
      if (report.ok()) {
        EXPECT_EQ(report.cases, kCases);
      } else {
        found.push_back(report.mismatch->text());
      }
    }
    return found;
  }

  // For code that cannot run here.
  void judge_fences(const TextModule::Object& object, Isa isa) const {
    for (const Stub& stub : stubs_) {
      const std::vector<std::uint8_t>& code = object.functions.at(name(stub));
      EXPECT_EQ(testing::judge_ordering(*config(), stub, isa, testing::disassemble(code, isa)),
                std::nullopt)
          << name(stub) << "\n"
          << testing::listing(code, {.isa = isa});
    }
  }

 private:
  static std::string name(const Stub& stub) {
    return "stub." + std::string(info_of(stub.recipe).name);
  }

  static std::vector<Stub> draw_stubs(const VmConfig& config, testing::Random& random) {
    const testing::Machine machine;
    const testing::Sandbox sandbox(*config, testing::WindowAt::kRegionBorder, machine);
    std::vector<Stub> stubs;
    for (const RecipeInfo& info : all_recipes()) {
      const testing::Specimen specimen =
          generate_specimen(sandbox, info.recipe, testing::Assembler::kAsmjit, random, false);
      stubs.push_back(as_ir_can_say(specimen.stub, config->refs));
    }
    return stubs;
  }

  std::vector<Stub> stubs_;
  testing::Checker checker_;
};

using PresetAndEncoding = std::tuple<Barrier, RefEncoding>;
class LlvmRecipes : public ::testing::TestWithParam<PresetAndEncoding> {};

TEST_P(LlvmRecipes, MatchTheInterpreterPath) {
  const auto [barrier, encoding] = GetParam();
  for (const std::uint64_t seed : chosen_seeds()) {
    SCOPED_TRACE(seed_trace(seed));
    testing::Random random(seed,
                           8 * static_cast<unsigned>(barrier) + static_cast<unsigned>(encoding));
    for (const Pipeline pipeline :
         {Pipeline::kNone, Pipeline::kO2, Pipeline::kO2AgainAfterLowering}) {
      RecipeSet set(draw_config(barrier, encoding, pipeline == Pipeline::kO2, random), random);
      for (const std::string& mismatch :
           set.mismatches(set.compile(set.config(), pipeline, kHostIsa), seed)) {
        ADD_FAILURE() << "pipeline " << static_cast<int>(pipeline) << ": " << mismatch;
      }
      constexpr Isa kOtherIsa = kHostIsa == Isa::kX64 ? Isa::kA64 : Isa::kX64;
      if (pipeline == Pipeline::kO2)
        set.judge_fences(set.compile(set.config(), pipeline, kOtherIsa), kOtherIsa);
    }
    if (HasFailure()) return;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, LlvmRecipes,
                         ::testing::Combine(::testing::ValuesIn(kEveryBarrier),
                                            ::testing::ValuesIn(kEveryEncoding)),
                         [](const ::testing::TestParamInfo<PresetAndEncoding>& info) {
                           return test_name(std::get<Barrier>(info.param),
                                            std::get<RefEncoding>(info.param));
                         });

TEST(LlvmRecipesCheck, NoticesCodeThatWasLoweredForAnotherPreset) {
  testing::Random random(1);
  RecipeSet set(draw_config(Barrier::kG1Lean, RefEncoding::kRaw, true, random), random);
  VmSpec wrong = *set.config();
  wrong.barrier = Barrier::kCard;
  EXPECT_THAT(set.mismatches(set.compile(VmConfig(wrong), Pipeline::kO2, kHostIsa), 1),
              ::testing::Contains(::testing::HasSubstr("in the candidate for load-weak")));
}

}  // namespace
}  // namespace weir::test
