#include "orc/linked_object.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "jit/llvm/object_format.h"
#include "orc/statepoints.h"
#include "orc/unwind_frames.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

namespace jitlink = llvm::jitlink;

constexpr std::string_view kStackMapSection = ".llvm_stackmaps";

// A name is a pooled string from LLVM 20 on.
template <class Name>
std::string_view text_of(const Name& name) {
  if constexpr (std::is_convertible_v<Name, std::string_view>) {
    return name;
  } else {
    return *name;
  }
}

Address address_of(llvm::orc::ExecutorAddr address) { return Address(address.getValue()); }

std::vector<jitlink::Block*> blocks_of(jitlink::LinkGraph& graph, std::string_view name) {
  jitlink::Section* const section = graph.findSectionByName(name);
  if (section == nullptr) return {};
  return {section->blocks().begin(), section->blocks().end()};
}

const IsaTraits& isa_of(const jitlink::LinkGraph& graph) {
  const llvm::Triple& triple = graph.getTargetTriple();
  if (triple.getArch() == llvm::Triple::x86_64) return traits_of(Isa::kX64);
  if (triple.getArch() == llvm::Triple::aarch64) return traits_of(Isa::kA64);
  refuse("the object '", graph.getName(), "' is for ", triple.str(), ", where Weir does not run");
}

void check_fingerprints(jitlink::LinkGraph& graph, std::uint64_t wanted) {
  for (const jitlink::Block* block : blocks_of(graph, kFingerprintSection)) {
    for (auto rest = block->getContent(); rest.size() >= 8; rest = rest.drop_front(8)) {
      const std::uint64_t found = llvm::support::endian::read64le(rest.data());
      if (found == wanted) continue;
      refuse("the module '", graph.getName(),
             "' was lowered for another config: its fingerprint is ", hex(found),
             ", the heap's is ", hex(wanted), "; lower with this heap's config()");
    }
  }
}

// JITLink has split the section into a block for each entry.
struct JoinedSection {
  JoinedSection(jitlink::LinkGraph& graph, std::string_view name) {
    const jitlink::Section* const section = graph.findSectionByName(name);
    if (section == nullptr) return;
    const jitlink::SectionRange range(*section);
    address = address_of(range.getStart());
    bytes.resize(range.getSize());
    for (const jitlink::Block* block : section->blocks())
      std::ranges::copy(block->getContent(), &bytes[block->getAddress() - range.getStart()]);
  }

  Address address;
  std::string bytes;
};

// The code that an object holds.
class ObjectCode {
 public:
  explicit ObjectCode(jitlink::LinkGraph& graph) {
    for (const jitlink::Section& section : graph.sections()) {
      const jitlink::SectionRange range(section);
      if (!range.empty()) ends_[address_of(range.getStart())] = address_of(range.getEnd());
    }
    // Of a function's names, one that is exported wins.
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (!symbol->isCallable() || !symbol->hasName()) continue;
      std::string_view& name = names_[address_of(symbol->getAddress())];
      if (name.empty() || symbol->getScope() != jitlink::Scope::Local)
        name = text_of(symbol->getName());
    }
  }

  bool contains(Address function) const {
    const auto after = ends_.upper_bound(function);
    return after != ends_.begin() && function < std::prev(after)->second;
  }
  std::string name_of(Address function) const {
    const auto found = names_.find(function);
    return found != names_.end() ? std::string(found->second) : hex(function.bits());
  }

 private:
  std::map<Address, Address> ends_;  // of sections, by their starts
  std::map<Address, std::string_view> names_;
};

// The IR is gone by now.
std::string name_of_call(const StackMapRecord& record) {
  return concat(
      "the call that returns to offset ", record.getInstructionOffset(),
      record.getID() != kNoSiteWord ? concat(", with the statepoint-id ", record.getID()) : "");
}

CodeInfo describe_function(const IsaTraits& isa, const UnwindFrames& unwind, Address start,
                           std::string_view name, std::span<const StackMapRecord> statepoints) {
  const FunctionFrames frames = unwind.of_function(start);
  CodeInfo info{.isa = isa.isa, .size_bytes = frames.size_bytes()};
  std::uint32_t begin = 0;
  for (const StackMapRecord& record : statepoints) {
    const std::uint32_t end = record.getInstructionOffset();
    if (end > info.size_bytes) refuse("it has been split between sections");
    try {
      FrameLayout frame = frames.at_call(start + end);
      info.stack_maps.push_back(read_statepoint(isa, record, frame));
      info.ranges.push_back({std::string(name), begin, begin, end, std::move(frame), true});
    } catch (const Error& error) {
      refuse(error.what(), "; at ", name_of_call(record));
    }
    begin = end;
  }
  return info;
}

}  // namespace

void prepare_object(jitlink::LinkGraph& graph, const CodeHost& host) {
  check_fingerprints(graph, host.fingerprint);
  const std::vector<jitlink::Block*> stack_maps = blocks_of(graph, kStackMapSection);
  for (jitlink::Block* block : stack_maps)
    graph.addAnonymousSymbol(*block, 0, block->getSize(), /*IsCallable=*/false, /*IsLive=*/true);
  // Nothing refers to an internal function by its name, which its frames need.
  for (jitlink::Symbol* symbol : graph.defined_symbols()) {
    if (!stack_maps.empty() && symbol->isCallable()) symbol->setLive(true);
  }

  // So that no JITDylib has to define it, and no program to export it.
  for (jitlink::Symbol* symbol : graph.external_symbols()) {
    if (text_of(symbol->getName()) != kExitSymbol) continue;
    graph.makeAbsolute(*symbol, llvm::orc::ExecutorAddr(host.exit.bits()));
    break;
  }
}

std::vector<LinkedFunction> describe_functions(jitlink::LinkGraph& graph, const CodeHost& host) {
  const std::vector<jitlink::Block*> blocks = blocks_of(graph, kStackMapSection);
  if (blocks.empty()) return {};
  const IsaTraits& isa = isa_of(graph);
  const JoinedSection eh_frame(graph, ".eh_frame");
  const UnwindFrames unwind(isa, eh_frame.bytes, eh_frame.address);
  const ObjectCode code(graph);

  std::vector<LinkedFunction> functions;
  for (const jitlink::Block* block : blocks) {
    const auto bytes = llvm::arrayRefFromStringRef({block->getContent().data(), block->getSize()});
    if (llvm::Error error = StackMapSection::validateHeader(bytes))
      refuse("the stack maps of '", graph.getName(), "': ", llvm::toString(std::move(error)));
    const StackMapSection section(bytes);

    unsigned next_record = 0;
    for (const auto& function : section.functions()) {
      const unsigned first_record = next_record;
      next_record += static_cast<unsigned>(function.getRecordCount());
      // The maps of a weak function point to whichever definition has won.
      const Address start(function.getFunctionAddress());
      if (!code.contains(start)) continue;
      const std::string name = code.name_of(start);
      try {
        std::vector<StackMapRecord> statepoints;
        for (unsigned i = first_record; i < next_record; ++i) {
          if (is_marked_statepoint(section.getRecord(i)))
            statepoints.push_back(section.getRecord(i));
        }
        if (statepoints.empty()) continue;
        functions.push_back({start, describe_function(isa, unwind, start, name, statepoints)});
        functions.back().info.fingerprint = host.fingerprint;
      } catch (const Error& error) {
        refuse("the frame of '", name, "' cannot be described: ", error.what());
      }
    }
  }
  return functions;
}

}  // namespace weir::detail
