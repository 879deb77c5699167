#include "printer.h"

#include "program.h"

namespace scheme {
namespace {

constexpr std::size_t kExcerptBytes = 60;

struct Printer {
  const Runtime& runtime;
  Style style;
  std::size_t max_bytes;
  std::string text = {};

  bool is_full() const { return text.size() > max_bytes; }

  void print(Value value) {
    if (is_full()) return;
    runtime.check_stack();
    switch (tag_of(value)) {
      case Tag::kPair:
        return print_list(value);
      case Tag::kVector:
        return print_vector(value);
      case Tag::kString:
        return print_string(runtime.text_of(value));
      case Tag::kFixnum:
        text += std::to_string(number_of(value));
        return;
      case Tag::kSymbol:
        text += runtime.text_of(value);
        return;
      case Tag::kClosure:
        text += runtime.is_coroutine(value)
                    ? "#<coroutine>"
                    : "#<procedure " + runtime.procedure_of(value).name + ">";
        return;
      case Tag::kSpecial:
        text += std::array{"#f", "#t", "()", "#<unspecified>"}.at(payload_of(value));
    }
  }

  void print_list(Value list) {
    for (char gap = '('; tag_of(list) == Tag::kPair && !is_full(); gap = ' ') {
      text += gap;
      print(runtime.car(list));
      list = runtime.cdr(list);
    }
    if (list != kNil) {
      text += " . ";
      print(list);
    }
    text += ')';
  }

  void print_vector(Value vector) {
    text += "#(";
    for (std::uint64_t i = 0; i < runtime.length(vector) && !is_full(); ++i) {
      if (i > 0) text += ' ';
      print(runtime.mutator().load(runtime.element(vector, i)));
    }
    text += ')';
  }

  void print_string(const std::string& string) {
    if (style == Style::kDisplay) {
      text += string;
      return;
    }
    text += '"';
    for (const char c : string) {
      const std::size_t escape = std::string_view("\n\t\r\\\"").find(c);
      text += escape == string.npos ? std::string{c} : std::string{'\\', "ntr\\\""[escape]};
    }
    text += '"';
  }
};

}  // namespace

std::string to_text(const Runtime& runtime, Value value, Style style) {
  // Only by repeating its parts does a value get a text much larger than the heap.
  Printer printer{runtime, style, 3 * runtime.mutator().heap().options().max_bytes};
  printer.print(value);
  if (printer.is_full()) throw Failure("the value is circular, or too large to print");
  return std::move(printer.text);
}

std::string excerpt(const Runtime& runtime, Value value) {
  Printer printer{runtime, Style::kWrite, kExcerptBytes};
  printer.print(value);
  return printer.is_full() ? printer.text.substr(0, kExcerptBytes) + "..." : printer.text;
}

}  // namespace scheme
