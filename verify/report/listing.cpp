#include "weir/testing/listing.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "verify/report/capstone.h"
#include "verify/report/describe_specimen.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

using detail::concat;

bool is_thunk(const CodeRange& range) { return range.name.starts_with("weir_thunk_"); }

std::string offset_column(std::uint32_t offset) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "  %4x  ", offset);
  return text.data();
}

// The instructions from `begin` to `end`, each under its annotations.
std::string annotated(std::span<const std::uint8_t> bytes, const CodeInfo& info,
                      std::uint32_t begin, std::uint32_t end) {
  std::string text;
  auto note = std::ranges::lower_bound(info.annotations, begin, {}, &Annotation::offset);
  for (const Instruction& one : disassemble(bytes.first(end).subspan(begin), info.isa, begin)) {
    for (; note != info.annotations.end() && note->offset <= one.offset; ++note) {
      text += concat("        ; ", note->text, "\n");
    }
    text += concat(offset_column(one.offset), one.mnemonic, one.operands.empty() ? "" : " ",
                   one.operands, "\n");
  }
  return text;
}

}  // namespace

std::vector<Instruction> disassemble(std::span<const std::uint8_t> bytes, Isa isa,
                                     std::uint32_t first_offset) {
  Capstone capstone(isa);
  std::vector<Instruction> code;
  for (std::uint32_t offset = first_offset; !bytes.empty();) {
    Instruction one{.offset = offset, .size_bytes = 1, .mnemonic = ".byte"};
    if (const cs_insn* decoded = capstone.decode(bytes, offset)) {
      one = {offset, decoded->size, decoded->mnemonic, decoded->op_str};
    } else {
      // Skip a whole word on AArch64, to stay in step.
      if (isa == Isa::kA64)
        one.size_bytes = static_cast<std::uint32_t>(std::min<std::size_t>(4, bytes.size()));
      for (const std::uint8_t byte : bytes.first(one.size_bytes)) {
        one.operands += concat(one.operands.empty() ? "" : ", ", detail::hex(byte));
      }
    }
    offset += one.size_bytes;
    bytes = bytes.subspan(one.size_bytes);
    code.push_back(std::move(one));
  }
  return code;
}

std::string listing(std::span<const std::uint8_t> bytes, const CodeInfo& info) {
  std::string text;
  std::uint32_t done = 0;
  for (const CodeRange& range : info.ranges) {
    text += concat(annotated(bytes, info, done, range.begin), range.name, ":\n");
    done = range.begin;
  }
  return text + annotated(bytes, info, done, static_cast<std::uint32_t>(bytes.size()));
}

std::uint32_t thunks_offset(const Sample& sample) {
  const auto first = std::ranges::find_if(sample.info.ranges, is_thunk);
  return first != sample.info.ranges.end() ? first->begin
                                           : static_cast<std::uint32_t>(sample.bytes.size());
}

std::string listing(const Sample& sample, Thunks thunks) {
  const auto part = [&](std::uint32_t begin, std::uint32_t end) {
    return annotated(sample.bytes, sample.info, begin, end);
  };
  std::string text = "hot path:\n" + part(0, sample.hot_bytes);
  if (const std::uint32_t end = thunks_offset(sample); end > sample.cold_offset) {
    text += "cold paths:\n" + part(sample.cold_offset, end);
  }
  for (const CodeRange& range : sample.info.ranges) {
    if (!is_thunk(range)) continue;
    text += concat(range.name, ":\n");
    text += thunks == Thunks::kShow
                ? part(range.begin, range.end)
                : concat(offset_column(range.begin), "... ", range.end - range.begin,
                         " bytes, shared by all calls in a buffer\n");
  }
  return text;
}

}  // namespace weir::testing
