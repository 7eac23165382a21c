// The statements on volumes.
#include <array>

#include "base/url.h"
#include "catalog/volumes.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Securable;
using catalog::Volume;

constexpr int64_t kListedByDefault = 1001;
constexpr int64_t kMostListed = 100'000;

Path VolumeName(Parser& parser) { return parser.DottedName(3, "a volume's name"); }

template <bool kExternal>
Plan Create(Parser& parser) {
  const bool if_not_exists = parser.IfNotExists();
  const Path path = VolumeName(parser);
  std::optional<std::string> location;
  if (kExternal) {
    parser.Expect("LOCATION");
    location = parser.String();
  } else if (parser.AcceptUnlisted("LOCATION")) {
    parser.Reject("only CREATE EXTERNAL VOLUME takes a location");
  }
  return [=, comment = parser.StringAfter("COMMENT").value_or("")](Session& session) {
    return Unless(if_not_exists, ErrorCode::kAlreadyExists, [&] {
      CreateVolume(session.catalog, session.caller, session.Table(path), location, comment);
    });
  };
}

Plan Drop(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, path = VolumeName(parser)](Session& session) {
    return Unless(if_exists, ErrorCode::kNotFound,
                  [&] { DropVolume(session.catalog, session.caller, session.Table(path)); });
  };
}

Plan Rename(Parser& parser) {
  const Path path = VolumeName(parser);
  parser.Expect("RENAME TO");
  return [path, new_path = VolumeName(parser)](Session& session) {
    const catalog::RelationName from = session.Table(path);
    RenameVolume(session.catalog, session.caller, from,
                 new_path.size() == 1 ? catalog::RelationName{from.space, new_path[0]}
                                      : session.Table(new_path));
    return Result{};
  };
}

Plan Show(Parser& parser) {
  const Path path = parser.Accept("IN|FROM") ? parser.SchemaName() : Path();
  return [path, pattern = parser.Like()](Session& session) {
    const catalog::NamespaceName space = session.Schema(path);
    Browse(session, space);
    Result result{.columns = {"database", "volume_name"}};
    for (const Volume& volume : ListVolumes(session.catalog, space)) {
      if (pattern.Matches(volume.name.name) && MaySee(session, Securable::Volume(volume.name))) {
        result.rows.push_back({space.Text(), volume.name.name});
      }
    }
    return result;
  };
}

Plan Describe(Parser& parser) {
  return [path = VolumeName(parser)](Session& session) {
    const Securable object = Securable::Volume(session.Table(path));
    Authorize(session, Action::kBrowse, object);
    const auto volume = FindVolume(session.catalog, object.Name());
    if (!volume) ThrowMissing(object);
    const catalog::NamespaceName& space = volume->name.space;
    return Result{.columns = {"name", "catalog", "database", "owner", "storage_location",
                              "volume_type", "comment"},
                  .rows = {{volume->name.name, space.catalog, space.Text(),
                            session.catalog.principals().NameOf(volume->owner_id), volume->url,
                            volume->managed ? "MANAGED" : "EXTERNAL",
                            volume->comment.empty() ? Cell() : volume->comment}}};
  };
}

Plan List(Parser& parser) {
  const std::string path = parser.String();
  const int64_t limit = parser.Accept("LIMIT") ? parser.Integer() : kListedByDefault;
  if (limit > kMostListed) parser.Reject(fmt::format("the most is {}", kMostListed));
  return [=](Session& session) {
    const auto place = AuthorizePath(session.catalog, session.caller, path, Action::kReadFiles);
    Result result{
        .columns = {
            "path", "name", {"size", ColumnType::kLong}, {"modification_time", ColumnType::kLong}}};
    const auto file =
        place.url == place.root ? std::nullopt : session.catalog.store().Stat(place.url);
    for (const ObjectInfo& object :
         file ? std::vector{*file} : ListFolder(session.catalog, place)) {
      if (std::ssize(result.rows) == limit) break;
      const std::string name = object.name + (object.is_folder ? "/" : "");
      result.rows.push_back({file ? place.path : JoinUrl(place.path, name), name,
                             std::to_string(object.size), std::to_string(object.modified_ms)});
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE VOLUME", Create<false>},
    {"CREATE EXTERNAL VOLUME", Create<true>},
    {"DROP VOLUME", Drop},
    {"ALTER VOLUME", Rename},
    {"SHOW VOLUMES", Show},
    {"DESCRIBE|DESC VOLUME", Describe},
    {"LIST", List},
});

}  // namespace

std::span<const Statement> VolumeStatements() { return kStatements; }

}  // namespace tarn::sql
