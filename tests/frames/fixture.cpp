#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

void embed(Emitter& emitter, const std::vector<std::uint8_t>& x64,
           const std::vector<std::uint8_t>& a64) {
  emitter.builder().backend().encoder().embed(kIsX64 ? x64 : a64);
}

}  // namespace

std::shared_ptr<Emitter> make_emitter(Tool tool, const VmConfig& config, EmitterOptions options) {
  options.thread = kThread;
  options.temps = {Reg(8), Reg(9), Reg(10), Reg(11)};
  options.trash_temps = true;
  return detail::make_host_emitter(tool, config, options);
}

std::vector<Setting> settings_for(const std::vector<Tool>& tools) {
  std::vector<Setting> settings;
  for (const Tool tool : tools) {
    settings.push_back({tool, RefEncoding::kRaw, Barrier::kCard});
    settings.push_back({tool, RefEncoding::kCompressed, Barrier::kG1});
    settings.push_back({tool, RefEncoding::kTagged, Barrier::kG1Lean});
    settings.push_back({tool, RefEncoding::kNanBox, Barrier::kCardCond});
  }
  return settings;
}

std::vector<Setting> assembler_settings() {
  if (detail::kHasXbyak) return settings_for({Tool::kAsmjit, Tool::kXbyak});
  return settings_for({Tool::kAsmjit});
}

std::string setting_name(const testing::TestParamInfo<Setting>& info) {
  return detail::concat(info.param.tool == Tool::kAsmjit ? "asmjit_" : "xbyak_",
                        name_of(info.param.refs));
}

HeapOptions moving_heap_options(const Setting& setting) {
  return {.max_bytes = 8 << 20,
          .barrier = setting.barrier,
          .refs = setting.refs,
          .workers = 1,
          .verify = true,
          .stress = {.always_move = true, .poison = true},
          .region_bytes = 64 << 10,
          .huge_pages = false};
}

// movq xmm8, rdx; fmov d8, x2
void copy_argument_2_to_vector(Emitter& emitter) {
  embed(emitter, {0x66, 0x4c, 0x0f, 0x6e, 0xc2}, {0x48, 0x00, 0x67, 0x9e});
}

// movq rax, xmm8; fmov x0, d8
void copy_vector_to_result(Emitter& emitter) {
  embed(emitter, {0x66, 0x4c, 0x0f, 0x7e, 0xc0}, {0x00, 0x01, 0x66, 0x9e});
}

void collect_young(Thread thread) { Mutator::of(thread).heap().collect_young(); }
void collect_fully(Thread thread) { Mutator::of(thread).heap().collect(); }

void collect_and_throw(Thread thread) {
  collect_young(thread);
  throw Thrown{};
}

}  // namespace weir::test
