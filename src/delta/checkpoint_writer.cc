#include "delta/checkpoint_writer.h"

#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>

#include "base/json.h"
#include "base/url.h"
#include "delta/log.h"
#include "delta/parsed_columns.h"
#include "storage/parquet_file.h"

namespace tarn::delta {
namespace {

using arrow::ArrayBuilder;
using arrow::field;
using ArrowType = std::shared_ptr<arrow::DataType>;

constexpr int64_t kBatchRows = 4096;
constexpr int64_t kBatchBytes = 16 << 20;

void Ok(const arrow::Status& status) { Check(status, "a new checkpoint"); }

template <typename Builder>
Builder& As(ArrayBuilder& builder) {
  return static_cast<Builder&>(builder);
}

// For the few actions that are not files.
void AppendJson(const Json* json, ArrayBuilder& builder) {
  if (json == nullptr || json->is_null()) return Ok(builder.AppendNull());
  const ArrowType type = builder.type();
  switch (type->id()) {
    case arrow::Type::STRUCT:
      Ok(As<arrow::StructBuilder>(builder).Append());
      for (int i = 0; i < type->num_fields(); ++i)
        AppendJson(FindMember(*json, type->field(i)->name()), *builder.child(i));
      return;
    case arrow::Type::LIST:
      Ok(As<arrow::ListBuilder>(builder).Append());
      for (const Json& item : *json)
        AppendJson(&item, *As<arrow::ListBuilder>(builder).value_builder());
      return;
    case arrow::Type::MAP: {
      auto& map = As<arrow::MapBuilder>(builder);
      Ok(map.Append());
      for (const auto& [key, value] : json->items()) {
        Ok(As<arrow::StringBuilder>(*map.key_builder()).Append(key));
        AppendJson(&value, *map.item_builder());
      }
      return;
    }
    case arrow::Type::BOOL:
      return Ok(As<arrow::BooleanBuilder>(builder).Append(json->get<bool>()));
    case arrow::Type::INT32:
      return Ok(As<arrow::Int32Builder>(builder).Append(json->get<int32_t>()));
    case arrow::Type::INT64:
      return Ok(As<arrow::Int64Builder>(builder).Append(json->get<int64_t>()));
    default:
      return Ok(As<arrow::StringBuilder>(builder).Append(json->get_ref<const std::string&>()));
  }
}

// Appends one row to a struct: each of its members, in order.
class Row {
 public:
  explicit Row(ArrayBuilder& builder) : builder_(builder) {
    Ok(As<arrow::StructBuilder>(builder).Append());
  }

  ArrayBuilder& Next() { return *builder_.child(next_++); }

  template <typename Builder = arrow::Int64Builder>
  Row& Number(std::optional<int64_t> number) {
    auto& builder = As<Builder>(Next());
    Ok(number ? builder.Append(static_cast<Builder::value_type>(*number)) : builder.AppendNull());
    return *this;
  }

  Row& Flag(bool flag) { return Number<arrow::BooleanBuilder>(flag); }

  Row& Text(std::string_view text) {
    AppendText(text, Next());
    return *this;
  }

  Row& Pairs(std::span<const PartitionValue> pairs, bool null_if_empty) {
    auto& map = As<arrow::MapBuilder>(Next());
    Ok(pairs.empty() && null_if_empty ? map.AppendNull() : map.Append());
    for (const auto& [key, text] : pairs) {
      Ok(As<arrow::StringBuilder>(*map.key_builder()).Append(key));
      AppendText(text, *map.item_builder());
    }
    return *this;
  }

 private:
  static void AppendText(std::string_view text, ArrayBuilder& builder) {
    Ok(text.empty() ? builder.AppendNull() : As<arrow::StringBuilder>(builder).Append(text));
  }

  ArrayBuilder& builder_;
  int next_ = 0;
};

ArrowType TextMap() { return arrow::map(arrow::utf8(), arrow::utf8()); }

// What adds and removes have in common, in the order of AppendFile, and then `more`.
ArrowType FileType(const std::string& time, const arrow::FieldVector& more) {
  arrow::FieldVector members = {
      field("path", arrow::utf8()),
      field("partitionValues", TextMap()),
      field("size", arrow::int64()),
      field(time, arrow::int64()),
      field("dataChange", arrow::boolean()),
      field("baseRowId", arrow::int64()),
      field("defaultRowCommitVersion", arrow::int64()),
      field("deletionVector", arrow::struct_({{"storageType", arrow::utf8()},
                                              {"pathOrInlineDv", arrow::utf8()},
                                              {"offset", arrow::int32()},
                                              {"sizeInBytes", arrow::int32()},
                                              {"cardinality", arrow::int64()}}))};
  members.insert(members.end(), more.begin(), more.end());
  return arrow::struct_(members);
}

Row AppendFile(const FileAction& file, ArrayBuilder& builder) {
  Row row(builder);
  row.Text(file.path).Pairs(file.partition_values, false).Number(file.size).Number(file.time_ms);
  row.Flag(false).Number(file.base_row_id).Number(file.default_row_commit_version);
  if (const auto& vector = file.deletion_vector) {
    Row(row.Next())
        .Text({&vector->storage_type, 1})
        .Text(vector->path_or_inline)
        .Number<arrow::Int32Builder>(vector->offset)
        .Number<arrow::Int32Builder>(vector->size_in_bytes)
        .Number(vector->cardinality);
  } else {
    Ok(row.Next().AppendNull());
  }
  return row;
}

arrow::FieldVector OtherActions(bool v2) {
  const ArrowType& text = arrow::utf8();
  const ArrowType texts = arrow::list(field("element", text));
  const ArrowType& number = arrow::int64();
  arrow::FieldVector actions = {
      field("protocol", arrow::struct_({{"minReaderVersion", arrow::int32()},
                                        {"minWriterVersion", arrow::int32()},
                                        {"readerFeatures", texts},
                                        {"writerFeatures", texts}})),
      field(
          "metaData",
          arrow::struct_({{"id", text},
                          {"name", text},
                          {"description", text},
                          {"format", arrow::struct_({{"provider", text}, {"options", TextMap()}})},
                          {"schemaString", text},
                          {"partitionColumns", texts},
                          {"configuration", TextMap()},
                          {"createdTime", number}})),
      field("txn", arrow::struct_({{"appId", text}, {"version", number}, {"lastUpdated", number}})),
      field("domainMetadata",
            arrow::struct_(
                {{"domain", text}, {"configuration", text}, {"removed", arrow::boolean()}}))};
  if (!v2) return actions;
  actions.push_back(
      field("checkpointMetadata", arrow::struct_({{"version", number}, {"tags", TextMap()}})));
  actions.push_back(field("sidecar", arrow::struct_({{"path", text},
                                                     {"sizeInBytes", number},
                                                     {"modificationTime", number},
                                                     {"tags", TextMap()}})));
  return actions;
}

class Writer {
 public:
  Writer(ObjectStore& store, const std::string& url, const Shape& shape, bool v2)
      : parsed_(shape.definition), schema_(Schema(v2)), file_(store, url, schema_) {
    rows_ = Check(arrow::RecordBatchBuilder::Make(schema_, arrow::default_memory_pool()), url);
  }

  void Other(const std::string& action, const Json& json) {
    AppendJson(&json, Start(schema_->GetFieldIndex(action)));
  }

  void Add(const FileAction& file) {
    Row row = AppendFile(file, Start(0));
    row.Pairs(file.tags, true).Text(file.clustering_provider).Text(file.stats);
    for (size_t i = 0; i < parsed_.fields().size(); ++i) parsed_.Append(i, file, row.Next());
    bytes_ += std::ssize(file.stats);
  }

  void Remove(const FileAction& file) { AppendFile(file, Start(1)).Flag(file.size > 0); }

  // Returns the file's size.
  int64_t Commit() {
    Flush();
    return file_.Commit();
  }

  int64_t row_count() const { return row_count_; }

 private:
  std::shared_ptr<arrow::Schema> Schema(bool v2) const {
    arrow::FieldVector of_adds = {field("tags", TextMap()),
                                  field("clusteringProvider", arrow::utf8()),
                                  field("stats", arrow::utf8())};
    std::ranges::copy(parsed_.fields(), std::back_inserter(of_adds));
    arrow::FieldVector actions = {
        field("add", FileType("modificationTime", of_adds)),
        field("remove",
              FileType("deletionTimestamp", {field("extendedFileMetadata", arrow::boolean())}))};
    std::ranges::copy(OtherActions(v2), std::back_inserter(actions));
    return arrow::schema(actions);
  }

  // Actions of a kind come together, so the other columns' nulls are appended in runs.
  ArrayBuilder& Start(int column) {
    if (batch_rows_ == kBatchRows || bytes_ > kBatchBytes) Flush();
    ArrayBuilder& builder = Pad(column);
    ++batch_rows_;
    ++row_count_;
    return builder;
  }

  ArrayBuilder& Pad(int column) {
    ArrayBuilder& builder = *rows_->GetField(column);
    if (builder.length() < batch_rows_) Ok(builder.AppendNulls(batch_rows_ - builder.length()));
    return builder;
  }

  void Flush() {
    for (int column = 0; column < rows_->num_fields(); ++column) Pad(column);
    file_.Write(*Check(rows_->Flush(), "a new checkpoint"));
    batch_rows_ = bytes_ = 0;
  }

  ParsedColumns parsed_;
  std::shared_ptr<arrow::Schema> schema_;
  ParquetWriter file_;
  std::unique_ptr<arrow::RecordBatchBuilder> rows_;
  int64_t batch_rows_ = 0;
  int64_t bytes_ = 0;
  int64_t row_count_ = 0;
};

void WriteOthers(const State& state, int64_t now_ms, Writer& writer) {
  const Shape& shape = *state.shape;
  writer.Other("protocol", ParseJson(shape.definition.actions.protocol));
  writer.Other("metaData", ParseJson(shape.definition.actions.metadata));
  const int64_t cutoff_ms =
      now_ms - shape.RetentionMs("delta.setTransactionRetentionDuration", now_ms);
  for (const auto& [application, text] : state.transactions) {
    const Json action = ParseJson(text);
    if (FindInt64(action, "lastUpdated").value_or(now_ms) >= cutoff_ms) writer.Other("txn", action);
  }
  for (const auto& [name, configuration] : state.domains) {
    writer.Other("domainMetadata",
                 {{"domain", name}, {"configuration", configuration}, {"removed", false}});
  }
}

void MoveHint(ObjectStore& store, const State& state, const Json& hint) {
  const std::string folder = LogFolder(state.table);
  // Spark would check the new file against the checksum that Hadoop kept of the old.
  if (folder.starts_with("file:")) store.Delete(JoinUrl(folder, "._last_checkpoint.crc"));
  store.Update(JoinUrl(folder, "_last_checkpoint"), [&](const std::optional<std::string>& old) {
    const Json last = Json::parse(old.value_or(""), nullptr, /*allow_exceptions=*/false);
    const bool newer = last.contains("version") && last["version"].is_number() &&
                       last["version"].get<int64_t>() > state.version;
    return newer ? std::nullopt : std::optional(ToText(hint));
  });
}

}  // namespace

void WriteCheckpoint(ObjectStore& store, const State& state, int64_t now_ms) {
  const Shape& shape = *state.shape;
  const bool v2 = shape.protocol.Has("v2Checkpoint") &&
                  Lookup(shape.definition.configuration, "delta.checkpointPolicy") == "v2";
  Writer writer(store,
                fmt::format("{}/{:020}.checkpoint.parquet", LogFolder(state.table), state.version),
                shape, v2);
  if (v2) writer.Other("checkpointMetadata", {{"version", state.version}});
  WriteOthers(state, now_ms, writer);
  for (const FilePtr& file : state.files) writer.Add(*file);
  const int64_t cutoff_ms = shape.TombstoneCutoffMs(now_ms);
  for (const FilePtr& file : state.tombstones) {
    if (file->time_ms >= cutoff_ms) writer.Remove(*file);
  }
  const int64_t bytes = writer.Commit();
  MoveHint(store, state,
           {{"version", state.version},
            {"size", writer.row_count()},
            {"sizeInBytes", bytes},
            {"numOfAddFiles", state.files.size()}});
}

}  // namespace tarn::delta
