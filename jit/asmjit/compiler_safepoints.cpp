#include "jit/asmjit/compiler_safepoints.h"

#include <algorithm>

namespace weir::detail {
namespace {

// Adds `reg`, unless the caller has listed it.
void add_to_map(StackMap& map, Reg reg, const Declaration& declaration) {
  const Location location(reg);
  if (std::ranges::count(map.refs, location) != 0 ||
      std::ranges::count(map.values, location) != 0 ||
      std::ranges::count(map.derived, location, &Derived::pointer) != 0) {
    return;
  }
  if (declaration.base.is_valid()) {
    map.derived.push_back({reg, declaration.base});
  } else {
    (declaration.kind == SlotKind::kRaw ? map.refs : map.values).emplace_back(reg);
  }
}

// An instruction that moves a word, a float or a double between a register and memory.
void emit_move(asmjit::BaseCompiler& cc, Isa isa, Reg reg, const asmjit::BaseMem& word,
               bool is_store) {
  using X64 = asmjit::x86::Inst::Id;
  using A64 = asmjit::a64::Inst::Id;
  const asmjit::TypeId type = compat::scalar_type(cc, isa, reg);
  const compat::AnyReg value = compat::scalar(isa, reg, type);
  const bool is_word = type == asmjit::TypeId::kUInt64;
  if (isa == Isa::kA64) {
    const A64 for_word = is_store ? A64::kIdStr : A64::kIdLdr;
    const A64 for_number = is_store ? A64::kIdStr_v : A64::kIdLdr_v;
    return check(cc.emit(is_word ? for_word : for_number, value, word));
  }
  const bool has_avx = cc.func()->frame().WEIR_ASMJIT(isAvxEnabled, is_avx_enabled)();
  const X64 for_float = has_avx ? X64::kIdVmovss : X64::kIdMovss;
  const X64 for_double = has_avx ? X64::kIdVmovsd : X64::kIdMovsd;
  const X64 for_number = type == asmjit::TypeId::kFloat32 ? for_float : for_double;
  const X64 move = is_word ? X64::kIdMov : for_number;
  check(is_store ? cc.emit(move, word, value) : cc.emit(move, value, word));
}

}  // namespace

std::vector<Reg> saved_registers(const StackMap& map) {
  std::vector<Reg> saved;
  saved.reserve(map.refs.size() + map.values.size() + map.derived.size());
  for (const Location& ref : map.refs) saved.push_back(ref.reg);
  for (const Location& value : map.values) saved.push_back(value.reg);
  for (const Derived& derived : map.derived) saved.push_back(derived.pointer.reg);
  // With two words, a register would lose a change to the first when the second is loaded.
  for (const auto* list : {&map.data, &map.thread_copies}) {
    for (const Location& location : *list) {
      if (std::ranges::count(saved, location.reg) == 0) saved.push_back(location.reg);
    }
  }
  if (map.landing_flag) saved.push_back(map.landing_flag->reg);
  return saved;
}

CompiledSafepoints::CompiledSafepoints(asmjit::BaseCompiler& cc, Builder& builder,
                                       asmjit::FuncNode& function, Liveness& liveness,
                                       const Declarations& declarations, std::size_t first_map)
    : cc_(cc), builder_(builder) {
  find_sites(first_map);
  add_thread();
  add_declared(function, liveness, declarations);

  std::size_t words = 0;
  for (const Site& site : sites_) words = std::max(words, saved_registers(map_of(site)).size());
  asmjit::BaseMem area;
  if (words != 0) {
    check(cc.WEIR_ASMJIT(_newStack, _new_stack)(compat::out(area),
                                                static_cast<std::uint32_t>(8 * words), 8));
    area_ = Reg(area.WEIR_ASMJIT(baseId, base_id)());
  }
  for (const Site& site : sites_) save_around(site, area);
}

// Each map's mark is a label just after its call. An operation that was refused has bound none.
void CompiledSafepoints::find_sites(std::size_t first_map) {
  const std::vector<StackMap>& maps = builder_.code_map().stack_maps;
  for (std::size_t i = first_map; i < maps.size(); ++i) {
    asmjit::LabelNode* label =
        compat::node_of(cc_, builder_.backend().mark_label(maps[i].return_offset));
    if (compat::is_in_code(*label)) sites_.push_back({i, label->prev(), label});
  }
}

// A map with any copy lets its stack move, so the function's own register must be among them.
void CompiledSafepoints::add_thread() {
  for (const Site& site : sites_) {
    std::vector<Location>& copies = map_of(site).thread_copies;
    if (builder_.options().may_change_threads || !copies.empty())
      copies.emplace_back(builder_.thread());
  }
}

void CompiledSafepoints::add_declared(asmjit::FuncNode& function, Liveness& liveness,
                                      const Declarations& declarations) {
  std::unordered_map<const asmjit::BaseNode*, StackMap*> map_at;
  std::unordered_map<std::uint32_t, std::vector<const asmjit::BaseNode*>> listed_as_data;
  for (const Site& site : sites_) {
    map_at[site.call] = &map_of(site);
    for (const Location& word : map_of(site).data)
      listed_as_data[word.reg.id()].push_back(site.call);
    for (const Reg listed : saved_registers(map_of(site))) liveness.add_read(listed, site.call);
  }

  // Derived pointers come first, because each keeps its base live.
  compat::emit_after(cc_, &function);
  for (const bool derived : {true, false}) {
    for (const Reg reg : liveness.registers()) {
      const auto found = declarations.find(reg.id());
      if (found == declarations.end() || found->second.base.is_valid() != derived) continue;
      const Reg base = found->second.base;
      Liveness::Range range = liveness.range_of(reg);
      if (range.is_read_unassigned) builder_.move(reg, 0);
      // StackFrame::data may read it during the call, even if the code never does afterwards.
      if (const auto calls = listed_as_data.find(reg.id()); calls != listed_as_data.end())
        range.crossed.insert(range.crossed.end(), calls->second.begin(), calls->second.end());

      for (const asmjit::BaseNode* node : range.crossed) {
        if (derived && node != &function && liveness.writes(node, base)) {
          refuse("end_function: ", builder_.name(base), " is assigned while ", builder_.name(reg),
                 ", which is derived from it, is live");
        }
        const auto site = map_at.find(node);
        if (site == map_at.end()) continue;
        add_to_map(*site->second, reg, found->second);
        if (!derived) continue;
        add_to_map(*site->second, base, declarations.at(base.id()));
        liveness.add_read(base, node);
      }
    }
  }
}

void CompiledSafepoints::save_around(const Site& site, const asmjit::BaseMem& area) {
  // The allocator may put code between the call and its label, so that stays out until resolve().
  cc_.WEIR_ASMJIT(removeNode, remove_node)(site.return_label);

  // On AArch64 a thunk's call is between a store and a load of x30, which the allocator may be
  // using. Nothing must come between those.
  const Isa isa = builder_.target().isa;
  const bool keeps_link = builder_.target().link.is_valid() && !compat::is_invoke(*site.call);
  asmjit::BaseNode* const first = keeps_link ? site.call->prev() : site.call;
  asmjit::BaseNode* const last = keeps_link ? site.call->next() : site.call;

  const std::vector<Reg> saved = saved_registers(map_of(site));
  for (const bool is_store : {true, false}) {
    compat::emit_after(cc_, is_store ? first->prev() : last);
    asmjit::BaseMem word = area;
    for (const Reg reg : saved) {
      emit_move(cc_, isa, reg, word, is_store);
      word.WEIR_ASMJIT(addOffsetLo32, add_offset_lo32)(8);
    }
  }
}

void CompiledSafepoints::resolve() {
  for (const Site& site : sites_) {
    // The label of a call that was dropped stays unbound, which drops its map.
    if (!compat::is_in_code(*site.call)) continue;
    cc_.WEIR_ASMJIT(addAfter, add_after)(site.return_label, site.call);

    StackMap& map = map_of(site);
    const std::vector<Reg> saved = saved_registers(map);
    const auto to_stack = [&](Location& location) {
      const auto word = std::ranges::find(saved, location.reg) - saved.begin();
      location = Location::stack(
          compat::virtual_register(cc_, area_)->WEIR_ASMJIT(stackOffset, stack_offset)() +
          8 * static_cast<std::int32_t>(word));
    };
    std::ranges::for_each(map.refs, to_stack);
    std::ranges::for_each(map.values, to_stack);
    for (Derived& derived : map.derived) {
      to_stack(derived.pointer);
      to_stack(derived.base);
    }
    std::ranges::for_each(map.data, to_stack);
    std::ranges::for_each(map.thread_copies, to_stack);
    if (map.landing_flag) to_stack(*map.landing_flag);
  }
}

}  // namespace weir::detail
