// Shows that the checker can fail, by giving it recipes with one fault each.

#include "verify/mutants/mutants.h"

#include <algorithm>

#include "stubs/builder.h"
#include "verify/mutants/equivalence.h"
#include "verify/mutants/mutation.h"
#include "verify/report/describe_specimen.h"
#include "verify/run/ordering.h"
#include "verify/run/runner.h"
#include "verify/sandbox/containment.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/isa_traits.h"
#include "weir/testing/verify.h"

namespace weir::testing {
namespace {

using detail::Op;
using Fate = Mutant::Fate;

constexpr std::uint64_t kCasesPerMutant = 20'000;

// Each encoding once, with the three forms of the card base, and constants that are not zero, so
// that the ops that fold them are there to be changed.
std::array<VmSpec, 7> layouts_to_mutate() {
  VmSpec raw{.frame_link_offset = 64};
  raw.entries.object_size.address = Address(1);

  VmSpec nanbox = raw;
  nanbox.refs = RefCodec::nanbox();
  nanbox.card_table_base_offset = 72;

  VmSpec compressed = raw;
  compressed.refs = RefCodec::compressed(Address(0x2800'0000'1000));
  compressed.card_table_base = Address(0x3000'0000'0000);
  compressed.header_prototype = 1;
  compressed.type_offset = 8;
  compressed.type_shift = 3;
  compressed.type_base = Address(0x3800'0000'0000);
  compressed.array_length_offset = 12;
  compressed.array_length_bytes = 4;

  VmSpec tagged = raw;
  tagged.refs = RefCodec::tagged(3, 1);
  tagged.card_table_base = Address(2048);
  tagged.header_prototype = 5;
  tagged.type_offset = 4;
  tagged.type_bit_offset = 10;
  tagged.type_shift = 9;

  VmSpec tagged32 = raw;
  tagged32.refs = RefCodec::tagged32(1, 1, Address(0x2800'0000'0000));

  VmSpec tag_range = raw;
  tag_range.refs = RefCodec::nanbox47(0x1'fff3, 0x1'fffb);

  VmSpec low_tag = raw;
  low_tag.refs = RefCodec::nanbox(0xfffe'0000'0000'0002, 0);
  return {raw, nanbox, compressed, tagged, tagged32, tag_range, low_tag};
}

// Each preset and each layout at least once. Those with SATB have the most to do with a value.
std::vector<VmSpec> specs_to_mutate() {
  const auto layouts = layouts_to_mutate();
  std::vector<VmSpec> specs;
  for (const detail::BarrierTraits& preset : detail::kBarrierTraits) {
    specs.push_back(layouts[specs.size() % layouts.size()]);
    specs.back().barrier = preset.barrier;
  }
  while (specs.size() < layouts.size()) {
    specs.push_back(layouts[specs.size()]);
    specs.back().barrier = Barrier::kG1Lean;
  }
  return specs;
}

Stub stub_to_mutate(const Sandbox& sandbox, Recipe recipe) {
  const auto header_bytes = static_cast<std::uint8_t>(align_up(sandbox.header_bytes(true), 8));
  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;
  const LayoutHelper layout = is_array ? LayoutHelper::array(false, header_bytes, 1)
                                       : LayoutHelper::instance(header_bytes + 16U);
  Stub stub{.recipe = recipe,
            .facts = recipe == Recipe::kLoadTail ? kWeakSlot : Facts(),
            .type = sandbox.type(layout, true),
            .length = 100,
            .constant = sandbox.weak_constant(),
            .root = sandbox.root(),
            .index = 3};
  // Some of the layouts allocate a tail of records in place of an array.
  if (is_array && sandbox.spec().refs.slot_bytes() == 4) {
    stub.type.layout = {};
    stub.type.tail = {static_cast<std::uint16_t>(header_bytes + 8), 12};
    stub.length = 17;
  }
  return stub;
}

class Laboratory {
 public:
  Laboratory(const MutationOptions& options, std::optional<Recipe> recipe)
      : options_(options), recipe_(recipe), random_(options.seed) {}

  std::vector<Trial> run() {
    const std::vector<VmSpec> specs =
        options_.config ? std::vector{**options_.config} : specs_to_mutate();
    const std::vector<Assembler> assemblers = assemblers_for(kHostIsa);
    std::uint64_t done = 0;
    for (const VmSpec& spec : specs) {
      const Sandbox sandbox(spec, WindowAt::kRegionBorder, machine_);
      for (const RecipeInfo& info : all_recipes()) {
        const Assembler assembler = assemblers[done++ % assemblers.size()];
        if (recipe_ && info.recipe != recipe_) continue;
        const Stub stub = stub_to_mutate(sandbox, info.recipe);
        mutate(sandbox, Specimen::of(stub, kHostIsa, assembler));
        for (const detail::IsaTraits& other : detail::kIsaTraits) {
          if (other.isa != kHostIsa) mutate(sandbox, Specimen::of(stub, other.isa));
        }
        if (options_.on_progress) options_.on_progress(done, specs.size() * all_recipes().size());
      }
    }
    return std::move(trials_);
  }

 private:
  Sample emit(const Sandbox& sandbox, const Specimen& specimen, const Rewrite& rewrite) const {
    const auto epilogue =
        specimen.isa == kHostIsa ? machine_.epilogue() : std::vector<std::uint8_t>();
    return emit_sample(sandbox.config(), specimen, epilogue, rewrite);
  }

  // Code for the other ISA cannot run here, but its fences can be judged.
  void mutate(const Sandbox& sandbox, const Specimen& specimen) {
    std::vector<Op> ops;
    const Sample original = emit(sandbox, specimen, [&](detail::Builder&, auto& hot, auto& cold) {
      ops = hot;
      ops.insert(ops.end(), cold.begin(), cold.end());
    });
    check_original(sandbox, specimen, original);

    for (const Mutation& mutation : mutations_of(ops)) {
      if (specimen.isa != kHostIsa && !mutation.is_of_ordering()) continue;
      if (!random_.one_in(options_.one_in)) continue;
      Mutant mutant{
          .recipe = specimen.stub.recipe,
          .code = detail::concat(name_of(sandbox.spec().barrier), ", ",
                                 name_of(sandbox.spec().refs.encoding), ": ", describe(specimen)),
          .change = describe(mutation, specimen.isa)};
      if (!try_out(sandbox, specimen, mutation, original, mutant)) continue;

      // A proof is consulted last, so it can never hide a difference.
      const char* const proof = equivalence_of(mutation, ops, specimen.isa, sandbox.spec());
      if (mutant.fate == Fate::kSurvived && proof != nullptr) {
        mutant.fate = Fate::kEquivalent;
        mutant.reason = proof;
      }
      trials_.push_back({sandbox.spec(), specimen, mutation, std::move(mutant)});
    }
  }

  // If the original failed, every mutant would seem caught.
  void check_original(const Sandbox& sandbox, const Specimen& specimen, const Sample& sample) {
    Difference difference = judge_ordering(sandbox.spec(), specimen.stub, sample);
    if (!difference && specimen.isa == kHostIsa) {
      difference = first_difference(build_routine(sandbox, machine_, specimen), 200);
    }
    if (difference)
      detail::refuse("before any mutation, ", describe(specimen), " fails: ", *difference);
  }

  Difference first_difference(const Routine& routine, std::uint64_t count) {
    std::uint64_t tried = 0;
    const auto finding = runner_.search(routine, options_.seed, count, tried);
    return finding ? Difference(finding->difference) : std::nullopt;
  }

  // False if the changed op cannot be encoded, which makes no mutant.
  bool try_out(const Sandbox& sandbox, const Specimen& specimen, const Mutation& mutation,
               const Sample& original, Mutant& mutant) {
    const Rewrite rewrite = rewrite_of(mutation);
    std::optional<Routine> routine;
    Sample sample;
    try {
      if (specimen.isa == kHostIsa) routine = build_routine(sandbox, machine_, specimen, rewrite);
      sample = routine ? *routine->sample : emit(sandbox, specimen, rewrite);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kSystem) throw;
      return false;
    }

    Difference difference = judge_ordering(sandbox.spec(), specimen.stub, sample);
    if (sample.bytes == original.bytes) {
      mutant.fate = Fate::kEquivalent;
      mutant.reason = "the machine code is the same";
      return true;
    }
    if (!difference && routine) difference = first_difference(*routine, kCasesPerMutant);
    mutant.fate = difference ? Fate::kCaught : Fate::kSurvived;
    mutant.reason = difference.value_or("");
    return true;
  }

  const MutationOptions& options_;
  std::optional<Recipe> recipe_;
  Random random_;
  Machine machine_;
  Containment containment_{machine_};
  Runner runner_{machine_};
  std::vector<Trial> trials_;
};

}  // namespace

Rewrite rewrite_of(const Mutation& mutation) {
  return [mutation](detail::Builder& builder, auto& hot, auto& cold) {
    const std::optional<Op>& op = mutation.replacement;
    const bool is_wide = op && !op->b.is_reg() && !detail::fits_int32(op->b.imm);
    if (is_wide && !op->scratch.is_valid() && builder.backend().needs_scratch(*op)) {
      detail::refuse("the changed op needs one more register");
    }
    mutation.apply(hot, cold);
  };
}

std::vector<Trial> try_mutants(const MutationOptions& options, std::optional<Recipe> recipe) {
  if (options.one_in == 0) detail::refuse("MutationOptions::one_in must be at least 1");
  return std::make_unique<Laboratory>(options, recipe)->run();
}

std::vector<Mutant> run_mutants(const MutationOptions& options) {
  std::vector<Mutant> mutants;
  for (Trial& trial : try_mutants(options, {})) mutants.push_back(std::move(trial.mutant));
  return mutants;
}

}  // namespace weir::testing
