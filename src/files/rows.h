// Records as columns of given types. What does not fit its column is rescued, in the same pass.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/blocks.h"
#include "files/spelling.h"

namespace tarn::files {

// The column's type says which member is set.
union Slot {
  int64_t integer;  // also a boolean, a date's days and a timestamp's microseconds
  double real;
  Int128 decimal;
  struct {
    const char* data;
    size_t size;
  } text;
  struct {
    uint64_t first;
    uint64_t count;
  } range;  // of a list's or a map's members
};

struct Column {
  enum class State : uint8_t { kAbsent, kNull, kSet };

  // `declared` is the user's own type for it, or null. The types must outlive it.
  Column(const Type& its_type, const Type* declared);

  const Type& type;
  // Then 007 may be 7, a number may be rounded to the nearest double, and a time to microseconds.
  const bool is_declared;
  std::vector<State> states;
  std::vector<Slot> slots;
  std::vector<Column> members;  // as the type's fields
  NameIndex index;
};

// Reads text that is not empty as a type that is not nested. Returns false if it does not fit.
bool ParseCell(std::string_view text, const Column& column, Spelling spelling,
               const Options& options, Slot& slot);

// One thread's share of a job's rows.
class Rows {
 public:
  // The references must outlive it.
  Rows(const Job& job, const Options& options, Blocks& blocks);

  // Reads up to `most` rows, all of one file, and returns how many: none at the end. Throws
  // kInvalidArgument for what does not fit, if the options forbid rescuing it.
  size_t Next(size_t most);

  // These last until the next call.
  const Column& columns() const { return root_; }
  // For each row, members of a JSON object, each followed by a comma.
  const std::vector<std::string>& rescued() const { return rescued_; }
  size_t file() const { return block_.file; }

 private:
  void Add(const Record& record, size_t row);
  bool Put(const Node& node, Column& column, size_t at);
  void PutMembers(const Node& object, Column& column, size_t at, std::string& rescued);
  bool PutElements(const Node& node, Column& column, size_t at);

  const Job& job_;
  const Options& options_;
  Blocks& blocks_;
  Block block_;
  std::optional<Records> records_;
  Spelling spelling_;
  Column root_;
  std::vector<std::string> rescued_;
};

}  // namespace tarn::files
