// Lets tests write a Delta table as the JSON of its log. In all of it, ' stands for ".
#pragma once
#include <algorithm>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "base/test_failure.h"
#include "delta/definition.h"
#include "delta/log.h"
#include "storage/stores.h"
#include "storage/test_store.h"

namespace tarn::delta {

inline std::string Quoted(std::string_view text) {
  std::string json(text);
  std::ranges::replace(json, '\'', '"');
  return json;
}

// `type` is a name, or an object. `metadata` is the members of one.
inline std::string Column(std::string_view name, std::string_view type,
                          std::string_view metadata = "") {
  return fmt::format("{{'name':'{0}','type':{1}{2}{1},'nullable':true,'metadata':{{{3}}}}}", name,
                     type.starts_with('{') ? "" : "'", type, metadata);
}

inline std::string Struct(std::string_view columns) {
  return fmt::format("{{'type':'struct','fields':[{}]}}", columns);
}

// `more` is further members of the metaData action.
inline TableActions Actions(std::string_view columns, std::string_view more = "",
                            std::string_view protocol = "{'minReaderVersion':2}") {
  const std::string schema = JsonWriter().Value(Quoted(Struct(columns))).Take();
  return {.protocol = Quoted(protocol),
          .metadata = fmt::format(R"({{"id":"t","schemaString":{}{}{}}})", schema,
                                  more.empty() ? "" : ",", Quoted(more))};
}

class TableTest : public testing::Test {
 protected:
  ObjectInfo Write(std::string_view name, std::string_view lines) {
    const std::string url = fmt::format("{}/{}", LogFolder(table), name);
    store->Put(url, Quoted(lines));
    return store->Stat(url).value();
  }

  ObjectInfo WriteCommit(int64_t version, std::string_view lines) {
    return Write(fmt::format("{:020}.json", version), lines);
  }

  TempFolder folder;
  std::string table = folder.url();
  std::unique_ptr<ObjectStore> store = OpenLocalStore();
};

}  // namespace tarn::delta
