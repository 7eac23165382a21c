#include "engine/scan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.h"
#include "engine/projection.h"
#include "engine/scan_deletes.h"
#include "engine/sql_text.h"

namespace tarn::engine {
namespace {

using table::DataFile;

const Type kLong{.kind = TypeKind::kLong};

// Files that one read_parquet reads.
struct Group {
  std::vector<const DataFile*> files;
  std::vector<StoredFile> stored;
};

std::vector<StoredFile> LoadFooters(ObjectStore& store, const table::Layout& layout,
                                    std::span<const DataFile> files) {
  std::vector<StoredFile> stored;
  for (const DataFile& file : files) stored.push_back({.url = file.url, .size = file.size});
  LoadShapes(store, layout.location, stored);
  return stored;
}

std::vector<Group> GroupFiles(ObjectStore& store, const table::Layout& layout,
                              std::span<const DataFile> files) {
  std::vector<StoredFile> stored = LoadFooters(store, layout, files);
  std::vector<Group> groups;
  std::map<std::tuple<Fingerprint, int32_t, bool, bool>, size_t> positions;
  for (size_t i = 0; i < files.size(); ++i) {
    if (stored[i].row_count == 0) continue;
    const DataFile& file = files[i];
    const auto [position, is_new] =
        positions.try_emplace({stored[i].shape->key, file.spec_id, file.position_deletes_id.empty(),
                               file.equality_deletes.empty()},
                              groups.size());
    Group& group = is_new ? groups.emplace_back() : groups[position->second];
    group.files.push_back(&file);
    group.stored.push_back(std::move(stored[i]));
  }
  return groups;
}

// Values that hold for a whole file. One that all the files share is a constant, and the rest are
// in a table, so that the SQL does not grow with them.
class FileValues {
 public:
  explicit FileValues(std::span<const DataFile* const> files) : files_(files) {}

  // Returns an expression.
  std::string Add(const Type& type, const std::function<Value(const DataFile&)>& value_of) {
    TextRow texts;
    for (const DataFile* file : files_) texts.push_back(ValueText(type, value_of(*file)));
    if (std::ranges::count(texts, texts.front()) == std::ssize(texts)) {
      return SqlValue(type, value_of(*files_.front()));
    }
    return AddText(std::move(texts), [&](const std::string& text) { return FromText(type, text); });
  }

  std::string AddText(TextRow texts, const std::function<std::string(const std::string&)>& parse) {
    const std::string name = fmt::format("v{}", columns_.size());
    columns_.push_back({name, "VARCHAR"});
    items_ += fmt::format(", {} AS {}", parse(name), name);
    rows_.resize(files_.size());
    for (size_t i = 0; i < rows_.size(); ++i) rows_[i].push_back(std::move(texts[i]));
    return "file_values." + name;
  }

  std::string Join(Worker& worker) {
    if (columns_.empty()) return "";
    columns_.push_back({"n", "UBIGINT"});
    for (size_t i = 0; i < rows_.size(); ++i) rows_[i].emplace_back(std::to_string(i));
    return fmt::format(" LEFT JOIN (SELECT n{} FROM {}) AS file_values ON n = file_index", items_,
                       worker.Supply(columns_, rows_));
  }

 private:
  std::span<const DataFile* const> files_;
  std::vector<TextColumn> columns_;
  std::vector<TextRow> rows_;
  std::string items_;
};

class Scan {
 public:
  Scan(Worker& worker, const table::Snapshot& snapshot, std::span<const DataFile> files,
       ExtraColumns extra)
      : worker_(worker), snapshot_(snapshot), files_(files), extra_(std::move(extra)) {
    extra_.lineage &= layout_.row_lineage.has_value();
  }

  std::string Select() {
    std::vector<std::string> selects;
    for (const Group& group : GroupFiles(worker_.store(), layout_, files_)) {
      selects.push_back(SelectGroup(group));
    }
    if (!selects.empty()) return fmt::to_string(fmt::join(selects, " UNION ALL "));
    std::vector<std::string> nulls;
    for (const Field& column : layout_.columns.fields) nulls.push_back(SqlValue(column.type, {}));
    nulls.resize(Names().size(), SqlValue(kLong, {}));
    return SelectList(nulls) + " WHERE false";
  }

 private:
  std::vector<std::string_view> Names() const {
    std::vector<std::string_view> names;
    for (const Field& column : layout_.columns.fields) names.push_back(column.name);
    if (extra_.position) names.insert(names.end(), {kFileColumn, kPositionColumn});
    if (extra_.lineage) names.insert(names.end(), {kRowIdColumn, kLastUpdatedColumn});
    return names;
  }

  std::string SelectList(std::vector<std::string> values) const {
    const std::vector<std::string_view> names = Names();
    for (size_t i = 0; i < names.size(); ++i) values[i] += " AS " + QuoteName(names[i]);
    return fmt::format("SELECT {}", fmt::join(values, ", "));
  }

  std::string SelectGroup(const Group& group) {
    const DataFile& first = *group.files.front();
    FileValues values(group.files);
    std::vector<std::string> columns;
    std::vector<DeleteJoin> deletes;
    Amendments amendments;
    VariantLosses losses(worker_, group.stored, extra_.marks_binary);
    try {
      Projection projection(layout_, *group.stored.front().shape, PartitionOf(first, values),
                            extra_.seals_variants ? nullptr : &losses);
      for (const Field& column : layout_.columns.fields) {
        columns.push_back(extra_.moved.contains(column.name) ? projection.Moved(column)
                                                             : projection.Column(column));
      }
      AddExtraColumns(projection, values, columns);
      if (!first.equality_deletes.empty()) {
        deletes = equality_.Join(projection, Applicable(group, values));
      }
      amendments = projection.amendments();
    } catch (const Error& error) {
      throw error.In(fmt::format("data file {}", first.url));
    }
    if (!first.position_deletes_id.empty()) {
      deletes.push_back(JoinPositionDeletes(worker_, snapshot_, group.files, group.stored));
    }
    std::string from =
        ReadFiles(worker_, group.stored, amendments) + values.Join(worker_) + losses.joins();
    for (const DeleteJoin& join : deletes) from += " " + join.join;
    for (const DeleteJoin& join : deletes) {
      from += (&join == &deletes.front() ? " WHERE " : " AND ") + join.is_live;
    }
    return SelectList(std::move(columns)) + " FROM " + from;
  }

  Projection::Partition PartitionOf(const DataFile& first, FileValues& values) const {
    if (first.partition.empty()) return {};
    return [&fields = layout_.Spec(first.spec_id).fields,
            &values](const Field& column) -> std::optional<std::string> {
      for (size_t i = 0; i < fields.size(); ++i) {
        if (fields[i].source_id != column.id || fields[i].transform != "identity") continue;
        return values.Add(column.type, [i](const DataFile& file) { return file.partition.at(i); });
      }
      return std::nullopt;
    };
  }

  std::string Applicable(const Group& group, FileValues& values) const {
    TextRow bits;
    for (const DataFile* file : group.files) bits.emplace_back(equality_.Applicable(*file));
    return values.AddText(std::move(bits),
                          [](const std::string& text) { return "CAST(" + text + " AS BIT)"; });
  }

  void AddExtraColumns(Projection& projection, FileValues& values,
                       std::vector<std::string>& columns) const {
    if (extra_.position) {
      columns.push_back(values.Add(
          kLong, [this](const DataFile& file) { return Value(int64_t{&file - files_.data()}); }));
      columns.emplace_back("file_row_number");
    }
    if (!extra_.lineage) return;
    const std::string first_id = values.Add(kLong, [](const DataFile& file) {
      return file.first_row_id ? Value(*file.first_row_id) : Value();
    });
    const std::string version = values.Add(kLong, [](const DataFile& file) {
      return file.first_row_id ? Value(file.sequence_number) : Value();
    });
    columns.push_back(fmt::format("coalesce({}, {} + file_row_number)",
                                  projection.Column(layout_.row_lineage->row_id), first_id));
    columns.push_back(fmt::format("coalesce({}, {})",
                                  projection.Column(layout_.row_lineage->last_updated), version));
  }

  Worker& worker_;
  const table::Snapshot& snapshot_;
  const table::Layout& layout_ = snapshot_.layout();
  const std::span<const DataFile> files_;
  ExtraColumns extra_;
  const EqualityJoins equality_{worker_, layout_, files_};
};

}  // namespace

std::string PrepareScan(Worker& worker, const table::Snapshot& snapshot,
                        std::span<const DataFile> files, ExtraColumns extra) {
  return Scan(worker, snapshot, files, std::move(extra)).Select();
}

std::string PrepareCount(Worker& worker, const table::Snapshot& snapshot,
                         std::span<const DataFile> files) {
  const auto knows_deletes = [](const DataFile& file) {
    return file.deleted_count && file.equality_deletes.empty();
  };
  if (!std::ranges::all_of(files, knows_deletes)) {
    return fmt::format("(SELECT count(*) FROM ({}))", PrepareScan(worker, snapshot, files));
  }
  const std::vector<StoredFile> stored = LoadFooters(worker.store(), snapshot.layout(), files);
  int64_t count = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const int64_t deleted = files[i].deleted_count.value();
    if (deleted < 0 || deleted > stored[i].row_count ||
        __builtin_add_overflow(count, stored[i].row_count - deleted, &count)) {
      throw Error(ErrorCode::kCorrupt, "data file {} cannot have {} rows with {} deleted",
                  files[i].url, stored[i].row_count, deleted)
          .WithHint("restore it and its deletion vector from a backup");
    }
  }
  return SqlValue(kLong, Value(count));
}

}  // namespace tarn::engine
