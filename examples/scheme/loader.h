// Owns every Program, and frees that of an eval once nothing can run it.
//
//   closure ---> Program::object <---> code object <--- compiled frame
//      ^           |         :              |
//   interpreted    v         : weak table   v
//   frame       constants   Program      constants, machine code
//
// No root leads into this, so it dies as a whole, even if a constant refers back to a closure. Weir
// unloads the code, and a weak table tells the Loader that the Program can go.
#pragma once

#include <deque>
#include <list>
#include <span>
#include <vector>

#include "program.h"
#include "reader.h"
#include "runtime.h"

namespace scheme {

class Loader {
 public:
  explicit Loader(Runtime& runtime);  // defines the primitives; may collect
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  // Expands a file, whose library is the file before it. The result is never freed. Throws
  // BadInput. May collect.
  const Program& load_file(std::span<const Datum> forms);
  // Gives a closure without parameters that evaluates `form` among the last file's globals. Throws
  // a Failure. May collect, and calls free_dead.
  Value load_form(const Datum& form);
  // Frees the programs that collections have found dead. Does not collect.
  void free_dead();

  std::uint64_t procedure_count() const { return procedure_count_; }
  std::uint64_t peak_procedure_count() const { return peak_procedure_count_; }

 private:
  Program& load(std::span<const Datum> forms, bool is_from_eval);
  void sweep(const weir::WeakSweep& sweep);

  Runtime& runtime_;
  std::deque<Environment> environments_;
  Program primitives_;
  std::list<Program> live_;
  std::list<Program> dead_;
  std::vector<weir::Root> files_;  // their programs' objects
  std::uint64_t procedure_count_ = 0;
  std::uint64_t peak_procedure_count_ = 0;
  weir::Registration weak_table_;
};

}  // namespace scheme
