#include "files/survey.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "base/parallel.h"
#include "files/spelling.h"

namespace tarn::files {
namespace {

using enum TypeKind;
using Kind = Node::Kind;

// What lies deeper is kept as its JSON.
constexpr int kMaxInferredDepth = 30;

// A set of the types that some value does not fit. Numbers have a bit for each decimal mark, and
// dates one for each order, since a file's habits are known only at its end.
constexpr uint32_t kNotLong = 1;
constexpr uint32_t kNotDouble = 2;
constexpr uint32_t kNotDecimal = 4;
constexpr uint32_t kNotNumber = 7;
constexpr uint32_t kNotDate = 1;
constexpr uint32_t kNotTimestamp = 2;
constexpr uint32_t kNotMoment = 3;
constexpr int Shift(DecimalMark mark) { return 3 * static_cast<int>(mark); }
constexpr int Shift(DateOrder order) { return 12 + (2 * static_cast<int>(order)); }
constexpr uint32_t kEachMark = 01111;
constexpr uint32_t kNoNumber = kNotNumber * kEachMark;
constexpr uint32_t kNoMoment = 0x3f << 12;
constexpr uint32_t kNotBoolean = 1 << 18;
constexpr uint32_t kNotStruct = 1 << 19;
constexpr uint32_t kNotList = 1 << 20;
constexpr uint32_t kOnlyText = (1 << 21) - 1;

// What the values at one place have been.
struct Seen {
  std::string name;
  std::pair<size_t, size_t> rank;  // the first file that has it, and its place there
  const Type* fixed = nullptr;     // if it is known or declared
  uint32_t misfits = 0;            // none until it has had a value
  int whole_digits = 0;
  int scale = 0;
  Habits signs = 0;      // which single values gave
  std::string doubtful;  // a value that has two meanings, if any
  size_t doubtful_file = 0;
  NameIndex index;
  std::vector<Seen> members;
  std::vector<Seen> element;  // one at most

  bool Fits(uint32_t bits) const { return (misfits & bits) == 0; }

  Seen& Element() {
    if (!element.empty()) return element[0];
    const bool is_list = fixed != nullptr && fixed->kind == kList;
    return element.emplace_back(Seen{.fixed = is_list ? &fixed->fields[0].type : nullptr});
  }

  // Its name is the first file's spelling. `count` is of the fields that have been added.
  void Absorb(Seen&& other, size_t& count) {
    if (std::tie(other.rank, other.name) < std::tie(rank, name)) name = std::move(other.name);
    rank = std::min(rank, other.rank);
    fixed = other.fixed;
    misfits |= other.misfits;
    signs |= other.signs;
    if (doubtful.empty()) {
      doubtful = std::move(other.doubtful);
      doubtful_file = other.doubtful_file;
    }
    whole_digits = std::max(whole_digits, other.whole_digits);
    scale = std::max(scale, other.scale);
    if (!other.element.empty()) Element().Absorb(std::move(other.element[0]), count);
    size_t at = NameIndex::kAbsent;
    for (Seen& member : other.members) {
      at = index.Find(member.name, at);
      if (at == NameIndex::kAbsent) at = Add({.name = member.name, .rank = member.rank}, count);
      members[at].Absorb(std::move(member), count);
    }
  }

  size_t Add(Seen member, size_t& count) {
    if (++count > kMaxFields) {
      throw Error(ErrorCode::kLimitExceeded, "the files have more than {} fields, such as {:.100}",
                  kMaxFields, member.name)
          .WithHint("where keys are data, say so: schemaHints => 'tags MAP<STRING, STRING>'");
    }
    return index.Add(members.emplace_back(std::move(member)).name);
  }
};

// Looks at the records of one block.
class Observer {
 public:
  Observer(const Options& options, size_t file) : options_(options), file_(file) {}

  void Members(const Node& object, Seen& seen, int depth) {
    size_t at = NameIndex::kAbsent;
    for (const Node* node = object.begin(); node < object.end(); node = node->next()) {
      if (node->kind == Kind::kSurplus) continue;
      at = seen.index.Find(node->key, at);
      if (at == NameIndex::kAbsent) at = Admit(*node, node - object.begin(), seen, depth);
      if (at != NameIndex::kAbsent) Value(*node, seen.members[at], depth + 1);
    }
  }

  void Cell(std::string_view text, Seen& seen) {
    text = Trim(text);
    const bool is_typed = seen.fixed != nullptr && seen.fixed->kind != kString;
    if (MeansMissing(text) || (seen.misfits == kOnlyText && !is_typed)) return;
    seen.misfits |= kNotStruct | kNotList | (ParseBoolean(text) ? 0 : kNotBoolean);
    if (is_typed || (seen.misfits & kNoNumber) != kNoNumber) SpelledNumber(text, seen);
    if (is_typed || (seen.misfits & kNoMoment) != kNoMoment) SpelledMoment(text, seen);
  }

 private:
  size_t Admit(const Node& node, size_t place, Seen& parent, int depth) {
    const bool is_csv = options_.format == Format::kCsv;
    const bool is_spare = is_csv && node.kind == Kind::kNull && node.key == NameOfPlace(place);
    if (is_spare || node.key.empty() || node.key.find('\0') != std::string_view::npos ||
        (depth == 0 && FoldCase(node.key) == FoldCase(options_.rescued_column))) {
      return NameIndex::kAbsent;
    }
    const Field* fixed = FindMember(parent.fixed, node.key);
    return parent.Add({.name = std::string(node.key),
                       .rank = {file_, place},
                       .fixed = fixed != nullptr ? &fixed->type : nullptr},
                      count_);
  }

  void Value(const Node& node, Seen& seen, int depth) {
    const auto may_enter = [&](TypeKind kind) {
      if (seen.fixed != nullptr && seen.fixed->kind != kUnknown) return seen.fixed->kind == kind;
      return options_.infer_types && depth < kMaxInferredDepth;
    };
    switch (node.kind) {
      case Kind::kNull:
        return;
      case Kind::kCell:
        return Cell(node.text, seen);
      case Kind::kBoolean:
        seen.misfits |= kOnlyText & ~kNotBoolean;
        return;
      case Kind::kNumber:
        if (RepeatsKind(node.text, seen)) return;
        seen.misfits |=
            (kOnlyText & ~kNoNumber) |
            (Number(node.text, DecimalMark::kPlain, seen).value_or(kNotNumber) * kEachMark);
        return;
      case Kind::kObject:
        seen.misfits |= kOnlyText & ~kNotStruct;
        if (may_enter(kStruct)) Members(node, seen, depth);
        return;
      case Kind::kArray:
        seen.misfits |= kOnlyText & ~kNotList;
        if (!may_enter(kList)) return;
        seen.Element();
        for (const Node* each = node.begin(); each < node.end(); each = each->next()) {
          Value(*each, seen.element[0], depth + 1);
        }
        return;
      default:
        const bool is_dated =
            seen.fixed != nullptr ? seen.fixed->kind != kString : options_.infer_timestamps;
        seen.misfits |= is_dated ? kOnlyText & ~kNoMoment : kOnlyText;
        if (is_dated) SpelledMoment(node.text, seen);
    }
  }

  // True for most of JSON's numbers: short, and with no more digits on either side of the point
  // than an earlier number had, so that they teach nothing.
  static bool RepeatsKind(std::string_view number, const Seen& seen) {
    int whole_digits = 0;
    int scale = -1;
    for (const char c : number.substr(number[0] == '-' ? 1 : 0)) {
      if (c > '9') return false;
      if (scale >= 0 || c == '.') {
        ++scale;
      } else {
        ++whole_digits;
      }
    }
    return number.size() <= 15 && whole_digits <= seen.whole_digits && scale <= seen.scale;
  }

  // Returns its misfits, or nullopt if it is no number.
  std::optional<uint32_t> Number(std::string_view text, DecimalMark mark, Seen& seen) {
    const auto numeral = ParseNumeral(text, mark, buffer_);
    if (!numeral)
      return ParseNonFinite(text) ? std::optional(kNotLong | kNotDecimal) : std::nullopt;
    if (numeral->may_be_code) return kNotNumber;
    seen.whole_digits = std::max(seen.whole_digits, numeral->whole_digits);
    seen.scale = std::max(seen.scale, numeral->scale);
    const bool is_short = numeral->whole_digits + numeral->scale <= 15 && !numeral->has_exponent;
    return (numeral->IsWhole() && (is_short || ToLong(*numeral)) ? 0 : kNotLong) |
           (is_short || ToDouble(*numeral) ? 0 : kNotDouble) |
           (numeral->has_exponent ? kNotDecimal : 0);
  }

  void SpelledNumber(std::string_view text, Seen& seen) {
    using enum DecimalMark;
    if (ParseInteger(text)) {
      seen.misfits |= *Number(text, kPlain, seen) * kEachMark;
      return;
    }
    const auto note = [&](DecimalMark mark) {
      const auto misfits = Number(text, mark, seen);
      seen.misfits |= misfits.value_or(kNotNumber) << Shift(mark);
      return misfits.has_value();
    };
    note(kPlain);
    const bool is_sure = note(kDoubtful);
    const bool with_point = note(kPoint);
    const bool with_comma = note(kComma);
    if (with_point && with_comma && !is_sure) Doubt(text, seen);
    if (with_point == with_comma) return;
    // Dots or spaces between digits show nothing, as addresses and telephone numbers have them.
    if (with_point || text.find(',') != text.npos) {
      seen.signs |= with_point ? kDecimalPoint : kDecimalComma;
    }
  }

  void SpelledMoment(std::string_view text, Seen& seen) {
    const auto note = [&](const std::optional<Moment>& moment, DateOrder order) {
      const bool fits = moment && !moment->is_cut;
      seen.misfits |= (!fits ? kNotMoment : moment->has_time ? kNotDate : 0) << Shift(order);
      return moment.has_value();
    };
    const auto sure = ParseMoment(text, DateOrder::kUnknown, options_);
    note(sure, DateOrder::kUnknown);
    const bool is_year_first = sure && ParseInteger<uint32_t>(text.substr(0, 4));
    const auto read = [&](DateOrder order) {
      return note(is_year_first ? sure : ParseMoment(text, order, options_), order);
    };
    const bool day_first = read(DateOrder::kDayFirst);
    const bool month_first = read(DateOrder::kMonthFirst);
    if (day_first && month_first && !sure) Doubt(text, seen);
    if (day_first != month_first) seen.signs |= day_first ? kDayFirst : kMonthFirst;
  }

  void Doubt(std::string_view text, Seen& seen) const {
    if (!seen.doubtful.empty()) return;
    seen.doubtful = text;
    seen.doubtful_file = file_;
  }

  const Options& options_;
  const size_t file_;
  size_t count_ = 0;
  std::string buffer_;
};

// Only a column of numbers or dates says how the file spells them.
Habits HabitsOf(const Seen& seen) {
  const TypeKind kind = seen.fixed != nullptr ? seen.fixed->kind : kUnknown;
  const auto holds = [&](uint32_t all, auto way) {
    return kind == kUnknown ? (seen.misfits >> Shift(way) & all) != all : kind != kString;
  };
  Habits habits = seen.signs & ((holds(kNotNumber, DecimalMark::kPoint) ? kDecimalPoint : 0) |
                                (holds(kNotNumber, DecimalMark::kComma) ? kDecimalComma : 0) |
                                (holds(kNotMoment, DateOrder::kDayFirst) ? kDayFirst : 0) |
                                (holds(kNotMoment, DateOrder::kMonthFirst) ? kMonthFirst : 0));
  for (const Seen& member : seen.members) habits |= HabitsOf(member);
  for (const Seen& element : seen.element) habits |= HabitsOf(element);
  return habits;
}

// Leaves one spelling's misfits in the places of kPlain and kUnknown. Values that the spelling
// cannot read, though either of two others could, count as fitting and stay doubtful.
void Settle(Seen& seen, Spelling spelling) {
  bool is_doubtful = false;
  const auto misfits = [&](uint32_t all, auto chosen, auto one, auto other) {
    const auto of = [&](auto way) { return seen.misfits >> Shift(way) & all; };
    if (of(chosen) != all || of(one) == all || of(other) == all) return of(chosen);
    is_doubtful = true;
    return of(one);
  };
  const uint32_t numbers =
      misfits(kNotNumber, spelling.mark, DecimalMark::kPoint, DecimalMark::kComma);
  const uint32_t moments =
      misfits(kNotMoment, spelling.order, DateOrder::kDayFirst, DateOrder::kMonthFirst);
  seen.misfits =
      (seen.misfits & ~(kNoNumber | kNoMoment)) | numbers | moments << Shift(DateOrder::kUnknown);
  if (!is_doubtful) seen.doubtful.clear();
  for (Seen& member : seen.members) Settle(member, spelling);
  for (Seen& element : seen.element) Settle(element, spelling);
}

Type ScalarType(const Seen& seen, const Options& options) {
  if (seen.misfits == 0 || !options.infer_types) return {kString};
  if (seen.Fits(kNotBoolean)) return {kBoolean};
  if (seen.Fits(kNotDate << Shift(DateOrder::kUnknown))) return {kDate};
  if (seen.Fits(kNotTimestamp << Shift(DateOrder::kUnknown))) return {kTimestampTz};
  if (seen.Fits(kNotLong)) return {kLong};
  if (seen.scale == 0 && seen.Fits(kNotDecimal) && seen.whole_digits <= kMaxDecimalPrecision) {
    return {kDecimal, kMaxDecimalPrecision};
  }
  if (seen.Fits(kNotDouble)) return {kDouble};
  if (seen.Fits(kNotDecimal) && seen.whole_digits + seen.scale <= kMaxDecimalPrecision) {
    return {kDecimal, kMaxDecimalPrecision, seen.scale};
  }
  return {kString};
}

// A new column must not get its values by a guess, nor stay text with nobody told why.
void CheckUndoubted(const Seen& seen, std::string_view column, const Job& job,
                    const Options& options) {
  for (const Seen& member : seen.members) CheckUndoubted(member, member.name, job, options);
  for (const Seen& element : seen.element) CheckUndoubted(element, column, job, options);
  if (seen.doubtful.empty() || seen.fixed != nullptr) return;
  const TypeKind kind = ScalarType(seen, options).kind;
  if (kind == kString) return;
  const char* option = kind == kDate          ? "dateFormat, as in 'd/M/yyyy'"
                       : kind == kTimestampTz ? "timestampFormat, as in 'd/M/yyyy H:mm'"
                                              : "decimalSeparator => '.' or ','";
  throw Error(ErrorCode::kInvalidArgument,
              "{}: {} in the column {:.100} has two meanings, and no other value shows which",
              job.files[seen.doubtful_file].path, Excerpt(seen.doubtful, options), column)
      .WithHint(fmt::format("add {}, or make the column a STRING with schemaHints", option));
}

Type TypeOf(Seen& seen, const Options& options);

// Fields that were fixed come first if `keeps_order`, and else where the files have them.
Type StructType(Seen& seen, const Options& options, bool keeps_order) {
  std::ranges::sort(seen.members, [&](const Seen& a, const Seen& b) {
    return options.format == Format::kCsv ? a.rank < b.rank : a.name < b.name;
  });
  const Type fixed = seen.fixed != nullptr ? *seen.fixed : Type();
  Type type{.kind = kStruct, .fields = keeps_order ? fixed.fields : std::vector<Field>()};
  for (Seen& member : seen.members) {
    const Field* known = FindMember(&fixed, member.name);
    Field field{.name = known != nullptr ? known->name : member.name,
                .type = TypeOf(member, options)};
    (known != nullptr && keeps_order ? type.fields[known - fixed.fields.data()]
                                     : type.fields.emplace_back()) = std::move(field);
  }
  for (const Field& field : fixed.fields) {
    if (FindMember(&type, field.name) == nullptr) type.fields.push_back(field);
  }
  return type;
}

Type TypeOf(Seen& seen, const Options& options) {
  TypeKind kind = seen.fixed != nullptr ? seen.fixed->kind : kUnknown;
  if (kind == kUnknown && seen.Fits(kNotStruct) && !seen.members.empty()) kind = kStruct;
  if (kind == kUnknown && seen.Fits(kNotList) && !seen.element.empty()) kind = kList;
  if (kind == kStruct) return StructType(seen, options, /*keeps_order=*/true);
  if (kind == kList) {
    return {.kind = kList,
            .fields = {{.name = "element", .type = TypeOf(seen.Element(), options)}}};
  }
  return kind == kUnknown ? ScalarType(seen, options) : *seen.fixed;
}

// Gathers blocks into files, and files by their habits, so that memory does not grow with either.
class Findings {
 public:
  explicit Findings(Job& job) : job_(job) {}

  void Add(const Block& block, Seen&& seen) {
    const std::scoped_lock lock(mutex_);
    Part& file = open_[block.file];
    file.seen.Absorb(std::move(seen), file.fields);
    if (block.is_last) file.total = block.number + 1;
    if (++file.blocks != file.total) return;
    Habits& habits = job_.files[block.file].habits = HabitsOf(file.seen);
    job_.habits |= habits;
    if (block.csv && block.csv->dialect.separator == ";") habits |= kSemicolons;
    if (block.csv && block.csv->dialect.separator == ",") habits |= kCommas;
    Part& alike = by_habits_[habits];
    alike.seen.Absorb(std::move(file.seen), alike.fields);
    open_.erase(block.file);
  }

  Seen Finish(const Options& options) {
    Part all;
    for (auto& [habits, part] : by_habits_) {
      Settle(part.seen, Spelling::Of(habits, job_.habits, options));
      all.seen.Absorb(std::move(part.seen), all.fields);
    }
    return std::move(all.seen);
  }

 private:
  struct Part {
    Seen seen;
    size_t fields = 0;
    size_t blocks = 0;
    size_t total = 0;
  };

  Job& job_;
  std::mutex mutex_;
  std::map<size_t, Part> open_;
  std::map<Habits, Part> by_habits_;
};

Seen Observe(const Block& block, const Type& fixed, const Options& options) {
  Seen seen{.fixed = &fixed};
  Observer observer(options, block.file);
  if (block.csv) {  // whose columns count though it has no rows
    std::vector<Node> header{{.size = static_cast<uint32_t>(block.csv->names.size() + 1)}};
    for (const std::string& name : block.csv->names) header.push_back({.key = name});
    observer.Members(header[0], seen, 0);
  }
  Records records(block, options);
  while (const Record* record = records.Next()) {
    // What a malformed row seems to hold must not decide a type.
    if (record->malformed.empty()) observer.Members(record->nodes[0], seen, 0);
  }
  return seen;
}

}  // namespace

void Survey(Job& job, const Open& open) {
  const Options options = ParseOptions(job.options);
  Type fixed = job.columns;
  for (const Field& field : job.declared.fields) {
    if (FindMember(&fixed, field.name) == nullptr) fixed.fields.push_back(field);
  }
  Blocks blocks(job, options, open);
  Findings findings(job);
  std::atomic<bool> failed = false;
  ParallelFor(job.threads, job.threads, [&](size_t, size_t) {
    try {
      for (Block block; !failed && blocks.Next(block);) {
        findings.Add(block, Observe(block, fixed, options));
      }
    } catch (const Error&) {
      failed = true;
      throw;
    }
  });
  Seen all = findings.Finish(options);
  all.fixed = &fixed;
  if (job.columns.fields.empty() || options.evolution == Evolution::kAdd) {
    CheckUndoubted(all, "", job, options);
  }
  job.columns = StructType(all, options, !job.columns.fields.empty() || !options.schema.empty());
}

Type TypeOfFolders(std::span<const std::string_view> values, const Options& options) {
  Seen seen;
  Observer observer(options, 0);
  for (const std::string_view value : values) observer.Cell(value, seen);
  return ScalarType(seen, options);
}

}  // namespace tarn::files
