// A catalog's table whose data files are only names, for tests that never read rows.
#pragma once
#include <set>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/url.h"
#include "catalog/open_table.h"
#include "catalog/test_catalog.h"
#include "table/iceberg_table.h"

namespace tarn::catalog {

// The table has the columns (id, part), and is partitioned by the second. A file has ten rows,
// whose ids are all its number.
class FilesTest : public CatalogTest {
 protected:
  using Numbers = std::multiset<int64_t>;
  static constexpr int32_t kIdColumn = 1;

  FilesTest() {
    Start();
    catalog_->namespaces().Create(caller_, name_.space, {});
  }

  static table::Definition Defined(StringMap properties) {
    const Type number{.kind = TypeKind::kLong};
    return {.columns = {{.field = {.name = "id", .type = number}},
                        {.field = {.name = "part", .type = number}}},
            .partition_by = {{.column = {"part"}}},
            .properties = std::move(properties)};
  }

  // Under a new name each time.
  void Create(table::Format format, StringMap properties = {}) {
    name_.name += "t";
    table_ = OpenNewTable(*catalog_, caller_, name_, {.format = format});
    table_->Commit(*table_->Draft(Defined(std::move(properties))),
                   {.operation = table::Operation::kCreate});
    table_ = OpenTable(*catalog_, caller_, name_);
  }

  table::NewFile Write(int64_t number, int64_t part = 0) {
    const table::Layout layout = table_->Load()->layout();
    const std::string url = fmt::format("{}/{}-{}.parquet", layout.data_folder, number, RandomId());
    disk_->Put(url, "rows");
    return {.url = url,
            .size = 4,
            .record_count = 10,
            .partition = {part},
            .stats = {{layout.columns.fields[0].id, {0, number, number}}}};
  }

  int64_t Commit(const table::Change& change) {
    return *table_->Commit(*table_->Load(), change).snapshot->version();
  }
  int64_t Append(int64_t number, int64_t part = 0) {
    return Commit({.added = {Write(number, part)}});
  }
  int64_t Remove(int64_t number) {
    return Commit({.operation = table::Operation::kDelete, .removed = {File(number)}});
  }

  static int64_t NumberOf(std::string_view url) {
    return *ParseInteger(BaseName(url).substr(0, BaseName(url).find('-')));
  }

  table::DataFile File(int64_t number) {
    for (table::DataFile& file : table_->Load()->LoadFiles({})) {
      if (NumberOf(file.url) == number) return file;
    }
    throw Error(ErrorCode::kNotFound, "the table has no file {}", number);
  }

  // Each must be in storage too.
  Numbers Live(const table::AsOf& as_of = {}) {
    Numbers numbers;
    for (const table::DataFile& file : table_->Load(as_of)->LoadFiles({})) {
      EXPECT_TRUE(disk_->Stat(file.url)) << file.url;
      numbers.insert(NumberOf(file.url));
    }
    return numbers;
  }

  table::IcebergTable& Iceberg() { return dynamic_cast<table::IcebergTable&>(*table_); }
  std::string Location() { return table_->Load()->layout().location; }

  // The names in one of the table's folders that end so.
  size_t Count(std::string_view folder, std::string_view ending) {
    return std::ranges::count_if(disk_->List(JoinUrl(Location(), folder), ""),
                                 [&](const ObjectInfo& one) { return one.name.ends_with(ending); });
  }

  Caller caller_{.principal = {.id = "admin", .name = "admin", .is_admin = true}};
  RelationName name_{{"main", {"n"}}, ""};
  table::TablePtr table_;
};

}  // namespace tarn::catalog
