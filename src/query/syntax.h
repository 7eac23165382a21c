// Queries and expressions as trees. What has no node here cannot be said, which makes the grammar
// the first half of the sandbox's allow-list. The table of functions is the second.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "query/cursor.h"
#include "query/data_type.h"

namespace tarn::query {

inline constexpr int kMaxNesting = 200;

struct Select;
struct CallClauses;

struct Expr {
  enum class Kind : uint8_t {
    kLiteral,    // `text`, of `type`; NULL if that is void
    kParameter,  // named `text`
    kName,       // `path`
    kStar,       // `path`.*, but for the names in `args`
    kCall,       // of the function or operator `path`
    kCast,       // to `type`; `text` is "try" if a failure gives NULL
    kField,      // `text` of args[0]
    kLambda,     // from the parameters in `path` to args[0]
    kScalar,     // these three have a `query`
    kExists,
    kInQuery,
  };

  Kind kind = Kind::kLiteral;
  std::string text;
  Path path;
  std::vector<Expr> args;
  DataType type;
  std::shared_ptr<const Select> query;
  std::shared_ptr<const CallClauses> clauses;
  int depth = 0;
};

struct SortKey {
  Expr value;
  bool descending = false;
  bool nulls_first = true;
};

struct FrameBound {
  std::optional<Expr> offset;
  std::string words;  // such as "PRECEDING" or "CURRENT ROW"
};

struct Window {
  std::string name;  // of a definition in the WINDOW clause, in place of the rest
  std::vector<Expr> partition_by;
  std::vector<SortKey> order_by;
  std::string frame;  // "ROWS", "RANGE" or empty
  FrameBound from;
  FrameBound to;
};

struct CallClauses {
  bool distinct = false;
  bool ignore_nulls = false;
  std::vector<SortKey> within_group;
  std::optional<Expr> filter;
  std::optional<Window> over;
};

enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti };

// What a stream makes of a commit that deletes or changes rows.
enum class OnChange : uint8_t { kFail, kSkip, kPropagate };

struct From {
  enum class Kind : uint8_t { kTable, kQuery, kFunction, kJoin };

  Kind kind = Kind::kTable;
  Path table;
  std::optional<Expr> version;
  std::optional<Expr> timestamp;
  std::shared_ptr<const Select> query;
  Expr function;
  bool stream = false;  // of a table or of read_files: only what is new
  OnChange on_change = OnChange::kFail;
  bool lateral = false;  // it may use the columns to its left
  bool outer = false;    // a generator gives a row of NULLs in place of none
  std::string alias;
  std::vector<std::string> column_names;

  std::vector<From> sides;  // of a join, which the rest describe
  JoinKind join = JoinKind::kInner;
  bool natural = false;
  std::optional<Expr> on;
  std::vector<std::string> using_names;
};

struct SelectItem {
  Expr value;
  std::vector<std::string> names;  // only a generator takes several
};

struct Grouping {
  std::string form;  // "ROLLUP", "CUBE", "GROUPING SETS", or empty for one plain key
  std::vector<std::vector<Expr>> sets;
};

struct CommonTable {
  std::string name;
  std::vector<std::string> column_names;
  std::shared_ptr<const Select> query;
};

struct Select {
  enum class Kind : uint8_t { kPlain, kValues, kSet };

  Kind kind = Kind::kPlain;
  std::vector<CommonTable> with;

  bool distinct = false;
  std::vector<SelectItem> items;
  std::optional<From> from;
  std::optional<Expr> where;
  bool group_by_all = false;
  std::vector<Grouping> group_by;
  std::optional<Expr> having;
  std::vector<std::pair<std::string, Window>> windows;
  std::optional<Expr> qualify;

  std::vector<std::vector<Expr>> rows;  // of kValues

  std::string set_operator;  // such as "UNION ALL", between each two `operands`
  std::vector<Select> operands;

  std::vector<SortKey> order_by;
  std::optional<Expr> limit;
  std::optional<Expr> offset;
};

// These take as much as fits, and leave the cursor after it. They throw SyntaxError, kUnsupported
// for what Databricks has and Tarn lacks, or kLimitExceeded.
Select ParseSelect(Cursor& cursor);
Expr ParseExpr(Cursor& cursor);

// These take all of a text.
Select ParseSelect(std::string_view text, const StringMap& parameters);
Expr ParseExpr(std::string_view text, const StringMap& parameters);

}  // namespace tarn::query
