// The time to emit one x86-64 store with its cold paths: through Weir, and by direct asmjit calls
// for the same instructions.
#include <algorithm>
#include <vector>

#include "bench/micro/micro.h"
#include "weir/asmjit.h"

namespace weir::micro {
namespace {

namespace x86 = asmjit::x86;
using x86::r10, x86::r11, x86::r15, x86::rdi, x86::rsi, x86::rsp;

constexpr int kStoresPerBuffer = 1000;
constexpr int kOffset = 16;

using EmitStores = void (*)(x86::Assembler&, const VmConfig&, int count);

void emit_through_weir(x86::Assembler& a, const VmConfig& config, int count) {
  AsmjitEmitter emitter(a, config, {.thread = r15, .temps = {r10, r11}});
  for (int i = 0; i < count; ++i) emitter.store(SlotAt{{rdi, kOffset}}, rsi);
  emitter.flush_cold_paths();
}

void emit_card_directly(x86::Assembler& a, const VmConfig& vm, int count) {
  for (int i = 0; i < count; ++i) {
    a.mov(x86::qword_ptr(rdi, kOffset), rsi);
    a.lea(r10, x86::ptr(rdi, kOffset));
    a.shr(r10, vm->card_shift);
    a.mov(x86::byte_ptr(r10), vm->dirty_card);
  }
}

struct G1Site {
  asmjit::Label marking, logged, not_young, done;
};

void emit_g1_hot_path(x86::Assembler& a, const VmConfig& vm, const G1Site& site) {
  a.cmp(x86::byte_ptr(r15, vm->satb_active_offset), 0);
  a.jne(site.marking);
  a.bind(site.logged);
  a.mov(x86::qword_ptr(rdi, kOffset), rsi);
  a.lea(r10, x86::ptr(rdi, kOffset));
  a.xor_(r10, rsi);
  a.shr(r10, vm->region_shift);
  a.short_().je(site.done);
  a.test(rsi, rsi);
  a.short_().je(site.done);
  a.lea(r10, x86::ptr(rdi, kOffset));
  a.shr(r10, vm->card_shift);
  a.cmp(x86::byte_ptr(r10), vm->young_card);
  a.jne(site.not_young);
  a.bind(site.done);
}

void emit_enqueue(x86::Assembler& a, int index_offset, int buffer_offset,
                  const asmjit::Label& thunk, const asmjit::Label& done) {
  const asmjit::Label full = a.newLabel();
  a.mov(r11, x86::qword_ptr(r15, index_offset));
  a.test(r11, r11);
  a.je(full);
  a.sub(r11, 8);
  a.mov(x86::qword_ptr(r15, index_offset), r11);
  a.add(r11, x86::qword_ptr(r15, buffer_offset));
  a.mov(x86::qword_ptr(r11), r10);
  a.jmp(done);
  a.bind(full);
  a.sub(rsp, 160);
  a.mov(x86::qword_ptr(rsp, 16), r15);
  a.mov(x86::qword_ptr(rsp), r10);
  a.call(thunk);
  a.add(rsp, 160);
  a.jmp(done);
}

void emit_g1_cold_paths(x86::Assembler& a, const VmConfig& vm, const G1Site& site,
                        const asmjit::Label& thunk) {
  a.bind(site.marking);
  a.mov(r10, x86::qword_ptr(rdi, kOffset));
  a.test(r10, r10);
  a.je(site.logged);
  emit_enqueue(a, vm->satb_index_offset, vm->satb_buffer_offset, thunk, site.logged);
  a.bind(site.not_young);
  a.lock().add(x86::dword_ptr(rsp, -64), 0);
  a.cmp(x86::byte_ptr(r10), vm->dirty_card);
  a.je(site.done);
  a.mov(x86::byte_ptr(r10), vm->dirty_card);
  emit_enqueue(a, vm->card_queue_index_offset, vm->card_queue_buffer_offset, thunk, site.done);
}

void emit_g1_directly(x86::Assembler& a, const VmConfig& vm, int count) {
  std::vector<G1Site> sites;
  for (int i = 0; i < count; ++i) {
    sites.push_back({a.newLabel(), a.newLabel(), a.newLabel(), a.newLabel()});
    emit_g1_hot_path(a, vm, sites.back());
  }
  const asmjit::Label thunk = a.newLabel();
  for (const G1Site& site : sites) emit_g1_cold_paths(a, vm, site, thunk);
  a.bind(thunk);
}

void fill_buffer(EmitStores emit, const VmConfig& config, int count,
                 asmjit::Logger* logger = nullptr) {
  asmjit::CodeHolder code;
  code.init(asmjit::Environment(asmjit::Arch::kX64));
  code.setLogger(logger);
  x86::Assembler assembler(&code);
  emit(assembler, config, count);
}

// Those that one more store adds, which leaves out the shared thunks.
std::ptrdiff_t instructions_per_store(EmitStores emit, const VmConfig& config) {
  const auto instructions_of = [&](int count) {
    asmjit::StringLogger logger;
    fill_buffer(emit, config, count, &logger);
    const std::string_view listing = logger.data();
    return std::ranges::count(listing, '\n') - std::ranges::count(listing, ':');  // less the labels
  };
  return instructions_of(2) - instructions_of(1);
}

void add_emission(Barrier barrier, const char* variant, EmitStores emit) {
  add("emit/" + std::string(name_of(barrier)) + "/" + variant, [=](benchmark::State& state) {
    const Entry any{Address(0x1000)};
    const VmConfig config(
        {.barrier = barrier, .entries = {.satb_queue_full = any, .card_queue_full = any}});
    if (instructions_per_store(emit, config) != instructions_per_store(emit_through_weir, config)) {
      return state.SkipWithError("the direct calls no longer match the recipe");
    }
    while (state.KeepRunningBatch(kStoresPerBuffer)) fill_buffer(emit, config, kStoresPerBuffer);
  });
}

}  // namespace

void add_emission_suite() {
  add_emission(Barrier::kCard, "weir", emit_through_weir);
  add_emission(Barrier::kCard, "asmjit", emit_card_directly);
  add_emission(Barrier::kG1, "weir", emit_through_weir);
  add_emission(Barrier::kG1, "asmjit", emit_g1_directly);
}

}  // namespace weir::micro
