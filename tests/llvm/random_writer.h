// Writes one function of a random program. Each piece appends its IR, and gives the step that does
// the same to the model.
#pragma once

#include <utility>

#include "tests/llvm/random_program.h"
#include "verify/random.h"
#include "weir/detail/message.h"

namespace weir::test {

// Each variable is an alloca, which either LLVM or the lowering promotes.
enum class Sort : std::uint8_t { kNode, kArray, kRecord, kAny };
inline constexpr std::size_t kVariablesOfSort = 3;

// All but kAny hold an object. Those with an odd index hold it as a Ref, and the others as a Value.
struct Variable {
  Sort sort;
  std::size_t index;

  bool holds_ref() const { return sort != Sort::kAny && index % 2 == 1; }
  std::string name() const { return detail::concat("%v", static_cast<int>(sort), ".", index); }
};

struct ModelFrame {
  Model& model;
  std::array<std::array<ModelValue, kVariablesOfSort>, 4> variables = {};
  std::uint64_t number = 0;  // the one integer variable, which takes in all that is read

  ModelValue& operator[](Variable v) {
    return variables[static_cast<std::size_t>(v.sort)][v.index];
  }
  void take_in(std::uint64_t word) { number = number * 31 + word + (number >> 7); }
};

using Step = std::function<void(ModelFrame&)>;
// A function of (thread, node, any, number), which gives a Value.
using ModelFunction = std::function<ModelValue(Model&, ModelValue, ModelValue, std::uint64_t)>;

// An SSA value, and its meaning.
template <class T>
struct Term {
  std::string ssa;
  std::function<T(ModelFrame&)> of;
};

class FunctionWriter {
 public:
  FunctionWriter(testing::Random& random, const ProgramTypes& types, const RefCodec& refs,
                 const std::vector<ModelFunction>& callees)
      : random_(random), types_(types), refs_(refs), callees_(callees) {}

  // Writes @fN, where N is the number of callees.
  ModelFunction write();
  const std::string& text() const { return text_; }

 private:
  using Place = Term<ModelValue*>;

  // ---- Text

  void line(const auto&... pieces) { text_ += detail::concat("  ", pieces..., "\n"); }
  std::string define(const auto&... pieces) {
    std::string name = detail::concat("%t", names_++);
    line(name, " = ", pieces...);
    return name;
  }
  std::string new_label() { return detail::concat("b", names_++); }
  void bind(const std::string& label) { text_ += label + ":\n"; }
  void when(const std::string& test, const std::function<void()>& then,
            const std::function<void()>& otherwise = {});
  // The count is not 0.
  void repeat(const std::string& count, const std::function<void(const std::string&)>& body);

  // ---- Terms

  Variable any_of(Sort sort) { return {sort, random_.below(kVariablesOfSort)}; }
  std::string object_in(Variable variable);
  std::string value_in(Variable variable);
  void set_object(Variable variable, const std::string& object);
  void set_value(Variable variable, const std::string& value);
  std::string box(const std::string& object);
  std::string offset(const std::string& pointer, const auto& bytes) {
    return define("getelementptr i8, REF ", pointer, ", i64 ", bytes);
  }
  std::string element(const std::string& array, const std::string& index);
  std::string tail_field(const std::string& record, const char* name, const std::string& index);
  std::string length_of(const std::string& object);
  void take_in(const std::string& word);
  Term<std::uint64_t> number_below(const Term<std::uint64_t>& bound);
  Term<std::uint64_t> index_into(Variable variable, const std::string& object);
  Term<ModelValue> some_value();
  Place some_place();
  bool may_be_plain() { return refs_.slot_bytes() == 8 && random_.one_in(2); }
  std::string load(const std::string& slot);
  void store(const std::string& slot, const std::string& value);

  // ---- Statements

  Step statements(int count);
  Step statement();
  Step new_node();
  Step new_sequence(Variable target);
  Step clone();
  Step load_slot();
  Step store_slot();
  Step update_slot();
  Step cast();
  Step observe();
  Step use_data();
  Step use_weak_and_raw();
  Step use_root();
  Step bulk();
  Step copy_loop();
  Step cursor_loop();
  Step loop();
  Step choice();
  Step call();
  Step safepoint();

  testing::Random& random_;
  const ProgramTypes& types_;
  RefCodec refs_;
  const std::vector<ModelFunction>& callees_;
  std::string text_;
  int names_ = 0;
  int depth_ = 0;
};

}  // namespace weir::test
