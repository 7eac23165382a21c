#include "catalog/table_view.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "iceberg/json_codec.h"
#include "iceberg/table_commit.h"

namespace tarn::catalog {

Footprint::Footprint(Role table_role, std::vector<std::string> own_folders, std::string id,
                     std::vector<std::string> source_tables)
    : role(table_role),
      folders(std::move(own_folders)),
      relation_id(std::move(id)),
      sources(std::move(source_tables)),
      key(fmt::format("{}{}", static_cast<int>(role), relation_id)) {
  for (const auto* urls : {&folders, &sources}) {
    for (const std::string& url : *urls) {
      (key += '\0') += url;
      is_remote |= !url.starts_with("file:");
    }
  }
}

TableView::TableView(std::string metadata_location, iceberg::TableMetadata metadata,
                     Footprint footprint)
    : metadata_location_(std::move(metadata_location)),
      metadata_(std::move(metadata)),
      footprint_(std::move(footprint)) {}

const TableView::Text& TableView::AsText(Snapshots snapshots) const {
  const auto index = static_cast<size_t>(snapshots);
  std::call_once(rendered_[index], [&] {
    snapshots == Snapshots::kAll
        ? Render(metadata_, texts_[index])
        : Render(iceberg::WithReferencedSnapshots(metadata_), texts_[index]);
  });
  return texts_[index];
}

void TableView::Render(const iceberg::TableMetadata& metadata, Text& text) const {
  JsonWriter out;
  out.Raw(kEmptyConfig);
  if (!metadata_location_.empty()) out.Member("metadata-location", metadata_location_);
  const std::string head = out.Key("metadata").Take();
  JsonWriter whole;
  iceberg::Write(metadata, whole.Raw(head));
  text.json = whole.EndObject().Take();
  text.metadata = std::string_view(text.json).substr(head.size());
  text.metadata.remove_suffix(1);
  text.tag = '"' + Fingerprint::Of(text.json).Hex() + '"';
}

}  // namespace tarn::catalog
