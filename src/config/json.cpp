// A config as JSON, in both directions.
#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "src/config/fields.h"
#include "src/config/formats.h"
#include "src/config/json_walker.h"
#include "src/config/text.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::size_t kMaxJsonDepth = 64;

// ---- Writing

std::string json_of(std::integral auto field) { return concat(field); }
std::string json_of(bool field) { return field ? "true" : "false"; }
std::string json_of(Barrier field) { return concat("\"", name_of(field), "\""); }
std::string json_of(RefEncoding field) { return concat("\"", name_of(field), "\""); }
std::string json_of(OptionalOffset field) { return field ? json_of(*field) : "null"; }
// Many JSON readers round numbers above 2^53, so 64-bit fields are strings.
std::string json_of(std::uint64_t field) { return concat("\"", hex(field), "\""); }
std::string json_of(Address field) { return json_of(field.bits()); }

// Writes nested objects straight to text. The destructor of a JSON library's tree allocates, and so
// aborts when memory has run out.
class JsonWriter {
 public:
  // The members of one object are added one after another. `path` outlives the writer.
  void add(std::string_view path, std::string_view value) {
    while (!path.starts_with(group_)) close_group();
    for (std::size_t dot = path.find('.', group_.size()); dot != std::string_view::npos;
         dot = path.find('.', dot + 1)) {
      begin_member(path.substr(0, dot));
      text_ += '{';
      group_ = path.substr(0, dot + 1);
    }
    begin_member(path);
    text_ += value;
  }

  std::string finish() {
    while (!group_.empty()) close_group();
    return text_ + "\n}\n";
  }

 private:
  void begin_line() {
    const auto depth = static_cast<std::size_t>(1 + std::ranges::count(group_, '.'));
    text_.append("\n").append(2 * depth, ' ');
  }

  void begin_member(std::string_view path) {
    if (!text_.ends_with('{')) text_ += ',';
    begin_line();
    text_ += concat("\"", path.substr(group_.size()), "\": ");
  }

  void close_group() {
    group_.remove_suffix(1);
    while (!group_.empty() && !group_.ends_with('.')) group_.remove_suffix(1);
    begin_line();
    text_ += '}';
  }

  std::string text_ = "{";
  std::string_view group_;  // the path of the innermost open object, and a dot: "entries.clone."
};

// ---- Reading: from text to a value for each path

// People write 0x1f in a config, though JSON has no such number. Makes each one a string.
std::string quote_hex_numbers(std::string_view text) {
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    std::size_t length = in_string && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') in_string = !in_string;
    const std::string_view digits = text.substr(text[0] == '-' ? 1 : 0);
    if (!in_string && (digits.starts_with("0x") || digits.starts_with("0X"))) {
      while (length < text.size() && std::isalnum(static_cast<unsigned char>(text[length]))) {
        ++length;
      }
      result += concat("\"", text.substr(0, length), "\"");
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

struct JsonScalar {
  JsonValue::Kind kind;
  std::string spelling;
};

JsonScalar scalar_of(const JsonValue& value) {
  if (value.kind == JsonValue::Kind::kWholeNumber) return {value.kind, concat(value.number)};
  if (value.kind == JsonValue::Kind::kNegativeNumber)
    return {value.kind, concat("-", value.number)};
  return {value.kind, std::string(value.string)};
}

// The value of each known path.
class JsonFields {
 public:
  explicit JsonFields(std::string_view text) : text_(quote_hex_numbers(text)) {
    const VmSpec spec;
    members_[""].is_group = true;
    members_["format"].is_group = false;
    for_each_field(spec, [&](std::string_view path, auto) { declare(path); });
    // The parser would take a zero byte for the end of the text.
    if (const std::size_t zero = text_.find('\0'); zero != std::string::npos) {
      refuse("line ", line_of(zero), ": not valid JSON: a zero byte");
    }
    const auto fault =
        walk_json(text_, kMaxJsonDepth, [&](const JsonValue& value) { take(value); });
    if (fault) refuse_fault(*fault);
  }

  // Throws for the first key that is unknown, repeated or of the wrong shape.
  void check_keys() const {
    if (!problem_.empty()) refuse(problem_);
  }

  const std::optional<JsonScalar>& find(std::string_view path) const {
    return members_.find(path)->second.value;
  }

 private:
  struct Member {
    bool is_group = false;
    bool is_seen = false;
    std::optional<JsonScalar> value;
  };

  void declare(std::string_view path) {
    members_[std::string(path)].is_group = false;
    for (std::size_t i = 0; i < path.size(); ++i) {
      if (path[i] == '.') members_[std::string(path.substr(0, i))].is_group = true;
    }
  }

  // Absent for what lies in a list, or in an object that was rejected.
  std::optional<std::string> path_of(std::span<const JsonStep> steps) const {
    if (steps.empty()) return "";
    if (steps.size() > groups_.size()) return std::nullopt;
    const std::string& group = groups_[steps.size() - 1];
    return concat(group, group.empty() ? "" : ".", steps.back().key);
  }

  void take(const JsonValue& value) {
    const std::optional<std::string> path = path_of(value.path);
    if (!path) return;
    groups_.resize(value.path.size());

    const auto found = members_.find(*path);
    if (found == members_.end() || (path->empty() && !value.path.empty())) {
      if (problem_.empty()) problem_ = concat("unknown field ", excerpt(*path), suggestion(*path));
      return;
    }
    Member& member = found->second;
    if (std::exchange(member.is_seen, true)) return reject(*path, "is given twice");
    if (value.kind == JsonValue::Kind::kArray) return reject(*path, "must not be a list");
    if (value.kind == JsonValue::Kind::kObject) {
      if (!member.is_group) return reject(*path, "must be a single value, not an object");
      groups_.push_back(*path);
    } else {
      if (member.is_group) return reject(*path, "must be an object");
      member.value = scalar_of(value);
    }
  }

  // The walk goes on, since a later `format` may explain the problem.
  void reject(const std::string& path, std::string_view reason) {
    if (problem_.empty()) problem_ = concat(path.empty() ? "the JSON" : path + ":", " ", reason);
  }

  [[noreturn]] void refuse_fault(const JsonFault& fault) const {
    if (fault.kind == JsonFault::Kind::kTooDeep)
      refuse("nested deeper than ", kMaxJsonDepth, " levels");
    if (fault.kind == JsonFault::Kind::kTruncated) {
      refuse("truncated: the JSON ends before its last bracket");
    }
    if (text_.compare(fault.offset, 2, "/*") == 0) {
      refuse("line ", line_of(fault.offset), ": the comment is never closed");
    }
    if (text_[fault.offset] == '}' && trim(text_.substr(0, fault.offset)).ends_with(',')) {
      refuse("line ", line_of(text_.rfind(',', fault.offset)),
             ": not valid JSON: remove the comma before '}'");
    }
    std::string_view read = std::string_view(text_).substr(0, fault.offset + 1);
    read.remove_prefix(read.size() - std::min<std::size_t>(read.size(), 24));
    std::string tail(trim(read));
    std::ranges::replace_if(tail, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
    const std::string path = path_of(fault.path).value_or("");
    const bool is_known = !path.empty() && members_.contains(path);
    refuse("line ", line_of(fault.offset), ": not valid JSON", is_known ? " after " + path : "",
           ", at the end of ", excerpt(tail));
  }

  std::string suggestion(std::string_view path) const {
    std::size_t least = 4;
    std::string text;
    for (const auto& [known, member] : members_) {
      const std::size_t distance = edit_distance(path.substr(0, 64), known);
      if (distance >= least || known.empty()) continue;
      least = distance;
      text = concat("; did you mean '", known, "'?");
    }
    return text;
  }

  std::ptrdiff_t line_of(std::size_t offset) const {
    return 1 + std::ranges::count(std::string_view(text_).substr(0, offset), '\n');
  }

  std::string text_;
  std::map<std::string, Member, std::less<>> members_;
  std::vector<std::string> groups_;  // the path of each open object, down to the first rejected one
  std::string problem_;
};

// ---- Reading: from a value to a field

template <std::integral T>
void assign(T& field, const JsonScalar& value) {
  using Limits = std::numeric_limits<T>;
  const std::optional<WideInt> number = parse_integer(trim(value.spelling));
  if (!number || *number < Limits::min() || *number > Limits::max()) {
    refuse(excerpt(value.spelling), " is not a whole number from ", Limits::min(), " to ",
           Limits::max());
  }
  field = static_cast<T>(*number);
}

void assign(bool& field, const JsonScalar& value) {
  if (value.kind != JsonValue::Kind::kBoolean)
    refuse(excerpt(value.spelling), " is not true or false, unquoted");
  field = value.spelling == "true";
}

// Address arithmetic wraps, so a biased base may be written as a negative number.
void assign(Address& field, const JsonScalar& value) {
  const std::optional<WideInt> number = parse_integer(trim(value.spelling));
  if (!number || *number < INT64_MIN) refuse(excerpt(value.spelling), " is not a 64-bit address");
  field = Address(static_cast<std::uint64_t>(*number));
}

void assign(OptionalOffset& field, const JsonScalar& value) {
  field.reset();
  if (value.kind != JsonValue::Kind::kNull) assign(field.emplace(), value);
}

void assign(Barrier& field, const JsonScalar& value) {
  field = parse_barrier(trim(value.spelling));
}
void assign(RefEncoding& field, const JsonScalar& value) {
  field = parse_ref_encoding(trim(value.spelling));
}

// The value that a key has if it is absent, which is right for any runtime. Empty for most keys.
std::string_view value_if_absent(std::string_view path) {
  if (path == kTagRangePath) return R"("0x0")";
  return path.ends_with(".uses_floating_point") ? "true" : "";
}

// Any other default would be a guess about someone else's runtime, so the field must be there.
void read_field(const JsonFields& fields, std::string_view path, auto& field) {
  const std::optional<JsonScalar>& value = fields.find(path);
  if (!value && !value_if_absent(path).empty()) return;
  if (!value) refuse(path, ": missing");
  try {
    assign(field, *value);
  } catch (const Error& error) {
    refuse(path, ": ", error.what());
  }
}

void check_format(const JsonFields& fields) {
  if (!fields.find("format")) fields.check_keys();
  std::uint32_t format = 0;
  read_field(fields, "format", format);
  if (format != kJsonFormat) {
    refuse("format: this version of Weir reads format ", kJsonFormat, ", not ", format);
  }
}

}  // namespace

VmSpec read_json(std::string_view text) {
  const JsonFields fields(text);
  check_format(fields);
  fields.check_keys();
  VmSpec spec;
  for_each_field(spec,
                 [&](std::string_view path, auto& field) { read_field(fields, path, field); });
  return spec;
}

}  // namespace weir::detail

std::string weir::VmConfig::to_json() const {
  detail::JsonWriter writer;
  writer.add("format", detail::json_of(detail::kJsonFormat));
  detail::for_each_field(spec_, [&](std::string_view path, auto field) {
    const std::string value = detail::json_of(field);
    if (value != detail::value_if_absent(path)) writer.add(path, value);
  });
  return writer.finish();
}
