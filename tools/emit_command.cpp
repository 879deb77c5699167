#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "tools/commands.h"
#include "tools/config_options.h"
#include "verify/report/describe_specimen.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"
#include "weir/detail/names.h"
#include "weir/testing/listing.h"

namespace weir::tools {
namespace {

struct EmitArguments {
  ConfigOptions config;
  std::string stub;
  std::string isa{detail::kHostTraits.name};
  std::string assembler = "asmjit";
  std::string format = "text";
  Facts facts;
  std::int32_t offset = 16;
  std::uint32_t instance_bytes = 24;
  bool callable = false;
  bool thunks = false;
  bool list = false;
};

Facts parse_facts(std::string_view names) {
  Facts facts;
  for (std::size_t at = 0; at <= names.size();) {
    const std::size_t end = std::min(names.find(',', at), names.size());
    const std::string_view name = names.substr(at, end - at);
    const auto* const found =
        detail::find_name(testing::kFactNames, name, &testing::FactName::name);
    if (found == std::end(testing::kFactNames)) {
      std::string known;
      for (const testing::FactName& fact : testing::kFactNames)
        known += detail::concat(" ", fact.name);
      detail::refuse("unknown fact '", name, "'; the facts are", known);
    }
    facts = facts | found->fact;
    at = end + 1;
  }
  return facts;
}

// A cell at an address such as malloc gives.
constexpr WeakConstant kExampleConstant(Address(0x5555'5556'0010));

// A plausible type of the config: an instance, or an array of references, in the display.
TypeInfo example_type(const VmSpec& spec, Recipe recipe, std::uint32_t instance_bytes) {
  const int header_end = std::max(
      {8, spec.type_offset + spec.type_bytes, spec.array_length_offset + spec.array_length_bytes});
  const auto slot_bytes = static_cast<int>(spec.refs.slot_bytes());
  const auto header_bytes = static_cast<std::uint8_t>((header_end + slot_bytes - 1) & -slot_bytes);
  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;

  const int word_bits = 8 * spec.type_bytes - spec.type_bit_offset;
  const std::uint64_t word = std::uint64_t{1} << std::min(word_bits - 1, 12);
  return {.descriptor = spec.type_base + (word << spec.type_shift),
          .layout = is_array ? LayoutHelper::array(true, header_bytes, spec.refs.slot_shift())
                             : LayoutHelper::instance(instance_bytes),
          .super_check_offset = spec.secondary_cache_offset + 24};
}

std::vector<std::string> clobber_names(const testing::Sample& sample) {
  std::vector<std::string> names;
  for (std::uint32_t id = 0; id < 32; ++id) {
    if (sample.clobbers.contains(Reg(id))) names.push_back(name_of(sample.info.isa, Reg(id)));
  }
  return names;
}

std::string joined(const std::vector<std::string>& names, std::string_view quote) {
  std::string text;
  for (const std::string& name : names)
    text += detail::concat(text.empty() ? "" : ", ", quote, name, quote);
  return text;
}

void print_sample(const EmitArguments& arguments, const VmConfig& config,
                  const testing::Specimen& specimen, const testing::Sample& sample) {
  const std::size_t hot_instructions =
      testing::disassemble(std::span(sample.bytes).first(sample.hot_bytes), specimen.isa).size();
  std::vector<std::string> clobbers = clobber_names(sample);

  if (arguments.format == "bin") {
    std::fwrite(sample.bytes.data(), 1, sample.bytes.size(), stdout);
  } else if (arguments.format == "json") {
    fmt::print(R"({{
  "stub": "{}",
  "isa": "{}",
  "assembler": "{}",
  "hot_instructions": {},
  "hot_bytes": {},
  "cold_bytes": {},
  "total_bytes": {},
  "clobbers": [{}]
}}
)",
               info_of(specimen.stub.recipe).name, arguments.isa, arguments.assembler,
               hot_instructions, sample.hot_bytes,
               testing::thunks_offset(sample) - sample.cold_offset, sample.bytes.size(),
               joined(clobbers, "\""));
  } else {
    clobbers.emplace_back("flags");
    fmt::print("; {} barrier, {} references\n; {}\n; {} instructions in {} bytes; clobbers {}\n{}",
               name_of(config->barrier), name_of(config->refs.encoding), describe(specimen),
               hot_instructions, sample.hot_bytes, joined(clobbers, ""),
               listing(sample, arguments.thunks ? testing::Thunks::kShow : testing::Thunks::kHide));
  }
}

Exit run_emit(const EmitArguments& arguments) {
  if (arguments.list) {
    for (const RecipeInfo& info : all_recipes()) fmt::print("{:<19} {}\n", info.name, info.summary);
    return Exit::kSuccess;
  }
  if (arguments.stub.empty()) detail::refuse("name a stub, such as store; --list names them all");
  if (arguments.format == "bin" && isatty(STDOUT_FILENO) != 0) {
    detail::refuse("--format bin: redirect the output, which is not for a terminal");
  }
  if (arguments.instance_bytes % 8 != 0) detail::refuse("--size: not a multiple of 8");

  const Recipe recipe = parse_recipe(arguments.stub);
  const VmConfig config = arguments.config.load();
  const Stub stub{.recipe = recipe,
                  .offset = arguments.offset,
                  .facts = arguments.facts,
                  .type = example_type(*config, recipe, arguments.instance_bytes),
                  .length = 4,
                  .constant = kExampleConstant,
                  .root = kExampleConstant.cell(),
                  .index = 2};
  auto specimen = testing::Specimen::of(
      stub, std::ranges::find(detail::kIsaTraits, arguments.isa, &detail::IsaTraits::name)->isa,
      arguments.assembler == "asmjit" ? testing::Assembler::kAsmjit : testing::Assembler::kXbyak);
  specimen.is_callable = arguments.callable;
  specimen.options.annotate = true;
  print_sample(arguments, config, specimen, emit_sample(config, specimen));
  return Exit::kSuccess;
}

}  // namespace

void add_emit_command(Command& weir) {
  Command& command = weir.subcommand("emit", "Show the code of a stub, for either ISA");
  auto& arguments = command.state<EmitArguments>();
  command.text("stub", "Such as store or alloc", arguments.stub);
  arguments.config.add_to(command);
  command.choice("--isa", "The instruction set", arguments.isa, isa_names());
  command.choice("--assembler", "The back end", arguments.assembler, {"asmjit", "xbyak"});
  command.choice("--format", "An annotated listing, the bytes, or their counts", arguments.format,
                 {"text", "bin", "json"});
  command.option("--facts", "What is known of a store, such as non-null,uninitialized", "LIST",
                 [&arguments](const std::string& names) { arguments.facts = parse_facts(names); });
  command.number("--offset", "Of the field, or of element 0", arguments.offset);
  command.number("--size", "The bytes of alloc's instance", arguments.instance_bytes, 8, INT32_MAX);
  command.flag("--callable", "Emit a C function, not the inline form", arguments.callable);
  command.flag("--thunks", "Also list the thunks that slow paths call", arguments.thunks);
  command.flag("--list", "Name the stubs", arguments.list);
  command.on_run([&arguments] { return run_emit(arguments); });
}

}  // namespace weir::tools
