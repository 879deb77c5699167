// Recipes as bytes with relocations. The two parts are emitted into one buffer, with a gap between
// them that no short branch can cross, and then cut apart.
#include "capi/fragment.h"

#include <array>
#include <memory>

#include "capi/emitting.h"
#include "stubs/recipes.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

using detail::Op;
using detail::OpCode;

constexpr bool kIsX64 = kHostIsa == Isa::kX64;

// An instruction that goes to `target`, and ends at `end`.
struct Branch {
  Label end;
  Label target;
};

// Follows each branch with a label.
void label_branches(detail::Builder& builder, std::vector<Op>& ops, std::vector<Branch>& branches) {
  for (std::size_t i = 0; i < ops.size(); i++) {
    const OpCode code = ops[i].code;
    if (code != OpCode::kJump && code != OpCode::kBranch && code != OpCode::kBranchMem) continue;
    const Branch& branch = branches.emplace_back(Branch{builder.new_label(), ops[i].label});
    ops.insert(ops.begin() + static_cast<std::ptrdiff_t>(++i),
               {.code = OpCode::kBind, .label = branch.end});
  }
}

std::uint32_t word_at(const std::uint8_t* bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Both ISAs keep a branch's distance in its last four bytes.
std::uint32_t relocation_kind(const std::uint8_t* last_word) {
  if (kIsX64) return WEIR_X64_REL32;
  const bool is_b_or_bl = (word_at(last_word) & 0x7c00'0000) == 0x1400'0000;
  return is_b_or_bl ? WEIR_A64_BRANCH26 : WEIR_A64_BRANCH19;
}

class FragmentMaker {
 public:
  FragmentMaker(const weir_config* config, EmitterOptions options) {
    options.space = required(config, "config")->space;
    emitter_ = make_emitter(config->config, options);
    // A space's thunks have an emitter of their own, and so stay in the fast form.
    emitter_->builder().prefer_short_thunks();
    emitter_->builder().backend().start_noting_steps();
    emitter_->builder().set_filter([this](std::vector<Op>& hot, std::vector<Op>& cold) {
      label_branches(emitter_->builder(), hot, branches_);
      label_branches(emitter_->builder(), cold, branches_);
    });
  }

  Emitter* operator->() { return emitter_.get(); }

  Fragment* finish() {
    auto fragment = std::make_unique<Fragment>();
    fragment->clobber_mask = emitter_->clobbers().mask();
    hot_bytes_ = offset_here();
    emitter_->builder().backend().encoder().embed(std::array<std::uint8_t, 128>{});
    cold_start_ = offset_here();
    emitter_->flush_cold_paths();

    fragment->buffer = emitter_->bytes();
    fragment->bytes[WEIR_HOT] = fragment->buffer.data();
    fragment->bytes[WEIR_COLD] = fragment->buffer.data() + cold_start_;
    fragment->size_bytes[WEIR_HOT] = hot_bytes_;
    fragment->size_bytes[WEIR_COLD] = fragment->buffer.size() - cold_start_;
    for (const Branch& branch : branches_) {
      add_relocation(*fragment, emitter_->offset_of(branch.end), branch.target);
    }
    const CodeInfo info = emitter_->info();
    for (const StackMap& map : info.stack_maps) add_safepoint(*fragment, map);
    add_unwind_data(*fragment, info);
    if (info.links) add_links(*fragment, *info.links);
    fragment->relocations = fragment->relocation_list.data();
    fragment->relocation_count = fragment->relocation_list.size();
    return fragment.release();
  }

 private:
  std::uint32_t offset_here() {
    const Label label = emitter_->new_label();
    emitter_->bind(label);
    return emitter_->offset_of(label);
  }
  std::uint32_t part_of(std::uint32_t offset) const {
    return offset <= hot_bytes_ ? WEIR_HOT : WEIR_COLD;
  }
  std::uint32_t in_part(std::uint32_t offset) const {
    return offset <= hot_bytes_ ? offset : offset - cold_start_;
  }

  void add_relocation(Fragment& fragment, std::uint32_t end, Label target) {
    const std::uint32_t to = emitter_->offset_of(target);
    if (part_of(end) == part_of(to)) return;
    fragment.relocation_list.push_back(
        {relocation_kind(&fragment.buffer[end - 4]), part_of(end), in_part(end) - 4, in_part(to)});
  }

  void add_safepoint(Fragment& fragment, const StackMap& map) {
    fragment.may_collect = true;
    fragment.safepoint_part = part_of(map.return_offset);
    fragment.safepoint_offset = in_part(map.return_offset);
    if (emitter_->builder().link_map().shares_thunks()) return;
    // Only call_runtime and switch_stack call a thunk from the hot part.
    using enum detail::EntryId;
    for (const auto entry : {kExitTrampoline, kSwitchTrampoline}) {
      const Label thunk = emitter_->builder().backend().used_thunk(entry);
      if (thunk.is_valid()) add_relocation(fragment, map.return_offset, thunk);
    }
  }

  void add_unwind_data(Fragment& fragment, const CodeInfo& info) {
    for (const auto& [offset, step] : emitter_->builder().backend().placed_steps()) {
      fragment.steps[part_of(offset)].push_back({in_part(offset), step});
      fragment.is_prologue |= offset == 0 && step.kind == detail::FrameStep::Kind::kEnter;
    }
    // Only thunks and patch sites have frames here.
    for (const CodeRange& range : info.ranges) {
      if (!range.frame) continue;
      const std::uint32_t begin = in_part(range.begin);
      fragment.thunks.push_back({range.name, begin, begin, in_part(range.end), range.frame});
    }
  }

  void add_links(Fragment& fragment, const detail::CodeLinks& links) {
    for (const detail::CodeLinks::ThunkCall& call : links.thunk_calls) {
      fragment.space = links.space;
      defer_thunk_call(fragment, part_of(call.end), in_part(call.end), call.thunk);
    }
    if (!links.sites.empty()) defer_site(fragment, links.sites.front().is_call);
  }

  std::unique_ptr<Emitter> emitter_;
  std::vector<Branch> branches_;
  std::uint32_t hot_bytes_ = 0;
  std::uint32_t cold_start_ = 0;
};

weir_status frame_fragment(const weir_config* config, weir_frame frame, OpCode code,
                           weir_fragment** fragment) {
  return guarded([&] {
    weir_fragment*& result = output(fragment, "fragment");
    FragmentMaker maker(config, {});
    check_frame(maker->builder(), frame_of(frame));
    emit_frame_op(maker->builder(), code, frame_of(frame));
    if (code == OpCode::kEpilogue) maker->builder().emit({.code = OpCode::kReturn});
    result = maker.finish();
  });
}

}  // namespace

std::uint32_t relocated(std::uint32_t kind, std::uint32_t word, std::int64_t distance) {
  const bool is_x64 = kind == WEIR_X64_REL32;
  const int width = is_x64 ? 32 : kind == WEIR_A64_BRANCH26 ? 26 : 19;
  const int position = kind == WEIR_A64_BRANCH19 ? 5 : 0;
  const std::int64_t field = is_x64 ? distance - 4 : distance / 4;
  const std::int64_t limit = std::int64_t{1} << (width - 1);
  if (field < -limit || field >= limit || (!is_x64 && distance % 4 != 0)) {
    detail::refuse("the cold part is out of a branch's reach of the hot part, or misaligned");
  }
  const auto mask = static_cast<std::uint32_t>((2 * limit - 1) << position);
  return (word & ~mask) | (static_cast<std::uint32_t>(field) << position & mask);
}

}  // namespace weir::capi

weir_status weir_fragment_recipe(const weir_config* config, const weir_recipe* recipe,
                                 const weir_registers* registers, weir_fragment** fragment) {
  return guarded_wait([&] {  // a space may write perf's files for a new thunk
    weir_fragment*& result = output(fragment, "fragment");
    const weir::Stub stub = stub_of(recipe, required(config, "config")->config);
    const weir_registers given = current(registers, "registers");
    weir::EmitterOptions options{.thread = weir::Reg(given.thread)};
    for (std::uint32_t id = 0; id < 64; id++) {
      if ((given.temp_mask >> id & 1) != 0) options.temps.emplace_back(id);
    }
    const std::vector<weir::Reg> inputs(given.inputs,
                                        given.inputs + info_of(stub.recipe).input_count);

    FragmentMaker maker(config, options);
    maker->emit(stub, weir::Reg(given.result), inputs);
    result = maker.finish();
  });
}

weir_status weir_fragment_prologue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment) {
  return frame_fragment(config, frame, weir::detail::OpCode::kPrologue, fragment);
}

weir_status weir_fragment_epilogue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment) {
  return frame_fragment(config, frame, weir::detail::OpCode::kEpilogue, fragment);
}

weir_status weir_fragment_call_runtime(const weir_config* config, uint32_t thread_register,
                                       weir_function callee, weir_fragment** fragment) {
  return guarded_wait([&] {
    weir_fragment*& result = output(fragment, "fragment");
    FragmentMaker maker(config, {.thread = weir::Reg(thread_register)});
    maker->call_runtime(weir::Address::of(callee));
    result = maker.finish();
  });
}

weir_status weir_fragment_switch_stack(const weir_config* config, const weir_registers* registers,
                                       weir_fragment** fragment) {
  return guarded_wait([&] {
    weir_fragment*& result = output(fragment, "fragment");
    const weir_registers given = current(registers, "registers");
    if (!is_of_a_heap(required(config, "config")->config))
      weir::detail::refuse("only the config of a Weir heap has stacks to switch to");
    FragmentMaker maker(config, {.thread = weir::Reg(given.thread)});
    maker->switch_stack(weir::Reg(given.result), weir::Reg(given.inputs[0]),
                        weir::Reg(given.inputs[1]));
    result = maker.finish();
  });
}

weir_status weir_fragment_call_site(const weir_config* config, const void* target,
                                    weir_fragment** fragment) {
  return guarded([&] {
    weir_fragment*& result = output(fragment, "fragment");
    FragmentMaker maker(config, {});
    maker->call_leaf(maker->new_call_site(weir::Address::of(required(target, "target"))));
    result = maker.finish();
    // The instruction is the same whether or not its target collects.
    result->may_collect = true;
    result->safepoint_part = WEIR_HOT;
    result->safepoint_offset = static_cast<std::uint32_t>(result->size_bytes[WEIR_HOT]);
  });
}

weir_status weir_fragment_jump_site(const weir_config* config, weir_frame frame, const void* target,
                                    weir_fragment** fragment) {
  return guarded([&] {
    using weir::detail::OpCode;
    weir_fragment*& result = output(fragment, "fragment");
    FragmentMaker maker(config, {});
    check_frame(maker->builder(), frame_of(frame));
    const weir::Label site = maker->new_call_site(weir::Address::of(required(target, "target")));
    emit_frame_op(maker->builder(), OpCode::kEpilogue, frame_of(frame));
    maker->builder().emit({.code = OpCode::kTailJump, .label = site});
    result = maker.finish();
  });
}

weir_status weir_fragment_immediate_site(const weir_config* config, uint32_t result_register,
                                         uint64_t value, weir_fragment** fragment) {
  return guarded([&] {
    weir_fragment*& result = output(fragment, "fragment");
    FragmentMaker maker(config, {});
    maker->load_immediate(weir::Reg(result_register), maker->new_immediate_site(value));
    result = maker.finish();
  });
}

weir_status weir_fragment_place(const weir_fragment* fragment, uint8_t* hot, uint8_t* cold) {
  return guarded([&] {
    const std::array<std::uint8_t*, 2> places = {hot, cold};
    const std::span relocations(required(fragment, "fragment")->relocations,
                                fragment->relocation_count);
    for (const int part : {WEIR_HOT, WEIR_COLD}) {
      if (fragment->size_bytes[part] != 0)
        required(part == WEIR_HOT ? hot : cold, "a part's place");
    }

    // Nothing is written unless every branch reaches.
    std::vector<std::uint32_t> words;
    for (const weir_relocation& at : relocations) {
      const std::uint64_t distance = weir::Address::of(places[1 - at.part] + at.target_offset) -
                                     weir::Address::of(places[at.part] + at.offset);
      words.push_back(relocated(at.kind, word_at(fragment->bytes[at.part] + at.offset),
                                static_cast<std::int64_t>(distance)));
    }
    for (std::size_t part = 0; part < places.size(); part++) {
      std::copy_n(fragment->bytes[part], fragment->size_bytes[part], places[part]);
    }
    for (std::size_t i = 0; i < words.size(); i++) {
      std::memcpy(places[relocations[i].part] + relocations[i].offset, &words[i], sizeof words[i]);
    }
  });
}

void weir_fragment_free(weir_fragment* fragment) { delete static_cast<Fragment*>(fragment); }
