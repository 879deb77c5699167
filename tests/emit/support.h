// What the tests of emitted code share. They need no heap: the checker's sandbox stands in for one.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "jit/host/owning_emitter.h"
#include "stubs/builder.h"
#include "verify/run/runner.h"
#include "verify/sandbox/calling_convention.h"
#include "verify/sandbox/containment.h"
#include "weir/detail/barrier_traits.h"
#include "weir/testing/checker.h"
#include "weir/testing/listing.h"

namespace weir::testing {

inline constexpr auto kPresets = [] {
  std::array<Barrier, detail::kBarrierTraits.size()> presets{};
  std::ranges::transform(detail::kBarrierTraits, presets.begin(), &detail::BarrierTraits::barrier);
  return presets;
}();
inline constexpr Isa kIsas[] = {Isa::kX64, Isa::kA64};

// A runtime with every entry, at addresses that are good only for listings.
inline VmSpec spec_of(Barrier barrier, RefCodec refs = RefCodec::raw()) {
  VmSpec spec{.barrier = barrier,
              .heap_base = Address(0x4000'0000),
              .heap_bytes = 64 << 20,
              .frame_link_offset = 64,
              .refs = refs};
  for (Address next(0x7f00'0000'1000); const EntryInfo& info : kEntryInfos) {
    (spec.entries.*info.entry).address = next += 0x100;
  }
  return spec;
}

// A stub whose type suits its recipe.
inline Stub stub_of(Recipe recipe, TypeInfo type) {
  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;
  type.layout = is_array ? LayoutHelper::array(false, 24, 2) : LayoutHelper::instance(24);
  return {.recipe = recipe, .type = type, .length = 3};
}

// The message of the Error that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no refusal";
}

#define EXPECT_HAS(text, part)                                         \
  do {                                                                 \
    const std::string whole_text = (text);                             \
    EXPECT_NE(whole_text.find(part), std::string::npos) << whole_text; \
  } while (false)

#define EXPECT_PASSES(check)                    \
  do {                                          \
    const Report its_report = (check);          \
    EXPECT_TRUE(its_report.ok()) << its_report; \
  } while (false)

// The options of a C function of (Thread, inputs...) that changes only caller-saved registers.
inline EmitterOptions c_function_options(Isa isa = kHostIsa) {
  const std::uint32_t first = isa == Isa::kX64 ? 8 : 9;
  return {.thread = c_convention(isa).arguments[0],
          .temps = {Reg(first), Reg(first + 1), Reg(first + 2), Reg(first + 3)}};
}
inline constexpr Reg kArgument1 = kHostAbi.arguments[1];
inline constexpr Reg kArgument2 = kHostAbi.arguments[2];

inline void emit_return(Emitter& e) { e.builder().emit({.code = detail::OpCode::kReturn}); }

// What `body` emits, and then its cold paths.
inline std::vector<std::uint8_t> assemble(const VmConfig& config, const EmitterOptions& options,
                                          const std::function<void(Emitter&)>& body,
                                          Isa isa = kHostIsa) {
  const std::unique_ptr<Emitter> emitter = detail::make_asmjit_emitter(isa, config, options);
  body(*emitter);
  emitter->flush_cold_paths();
  return emitter->bytes();
}

// The checker's parts, for cases that a test chooses itself.
struct Rig {
  explicit Rig(const VmSpec& spec, WindowAt at = WindowAt::kRegionBorder)
      : sandbox(spec, at, machine) {}

  Routine build(const Specimen& specimen) const {
    return build_routine(sandbox, machine, specimen);
  }
  // The difference from the interpreter path, or "".
  std::string compare(const Routine& routine, const Case& c) {
    return runner.compare(routine, c).value_or("");
  }

  // A store of a reference to another region, at the window's middle, on a clean card.
  Case plain_store() const {
    const VmSpec& spec = sandbox.spec();
    const Address slot = sandbox.window.begin + Sandbox::kWindowBytes / 2;
    return {.slot = slot,
            .value = spec.refs.box(Ref(slot + (4ULL << spec.region_shift))),
            .card = spec.clean_card,
            .satb_room = 8,
            .card_room = 8};
  }
  std::uint64_t thread_word(std::int32_t offset) const {
    return *(sandbox.thread.address() + offset).as<std::uint64_t>();
  }
  std::uint8_t card(Address address) const { return *sandbox.card_of(address).as<std::uint8_t>(); }
  std::uint64_t result(const Routine& routine) const {
    return machine.state().out.general[routine.result.id()];
  }

  Machine machine;
  Sandbox sandbox;
  Containment containment{machine};
  Runner runner{machine};
};

}  // namespace weir::testing
