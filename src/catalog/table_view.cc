#include "catalog/table_view.h"

#include "base/ids.h"
#include "iceberg/json_codec.h"
#include "iceberg/table_commit.h"

namespace tarn::catalog {

TableView::TableView(std::string metadata_location, iceberg::TableMetadata metadata)
    : metadata_location_(std::move(metadata_location)), metadata_(std::move(metadata)) {}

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
  out.BeginObject();
  if (!metadata_location_.empty()) out.Member("metadata-location", metadata_location_);
  const std::string head = out.Member("config", StringMap()).Key("metadata").Take();
  JsonWriter whole;
  iceberg::Write(metadata, whole.Raw(head));
  text.json = whole.EndObject().Take();
  text.metadata = std::string_view(text.json).substr(head.size());
  text.metadata.remove_suffix(1);
  text.tag = '"' + Fingerprint::Of(text.json).Hex() + '"';
}

}  // namespace tarn::catalog
