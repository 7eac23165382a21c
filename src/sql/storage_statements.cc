// The statements on storage credentials and external locations.
#include <array>
#include <ranges>

#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::ExternalLocation;
using catalog::Securable;
using catalog::StorageCredential;

std::string CredentialName(Parser& parser) { return parser.Name("a storage credential's name"); }
std::string LocationName(Parser& parser) { return parser.Name("an external location's name"); }

KeyOptions Options(Parser& parser) {
  KeyOptions options;
  for (const auto& [name, value] : parser.Options()) {
    if (!options.emplace(AsciiLower(name), value).second) parser.Reject("an option is given twice");
  }
  return options;
}

// A statement that returns nothing, and ignores the error that its IF [NOT] EXISTS excuses.
Plan Change(std::function<void(catalog::ExternalStorage&, catalog::Caller&)> change,
            std::optional<ErrorCode> excused = std::nullopt) {
  return [change = std::move(change), excused](Session& session) {
    try {
      change(session.catalog.external_storage(), session.caller);
    } catch (const Error& error) {
      if (error.code() != excused) throw;
    }
    return Result{};
  };
}

std::optional<ErrorCode> IfNotExists(Parser& parser) {
  return parser.IfNotExists() ? std::optional(ErrorCode::kAlreadyExists) : std::nullopt;
}

std::optional<ErrorCode> IfExists(Parser& parser) {
  return parser.IfExists() ? std::optional(ErrorCode::kNotFound) : std::nullopt;
}

Plan CreateCredential(Parser& parser) {
  const auto excused = IfNotExists(parser);
  const std::string name = CredentialName(parser);
  parser.Expect("TYPE");
  const std::string type = parser.Name("a cloud, such as S3");
  const KeyOptions options = parser.Accept("OPTIONS") ? Options(parser) : KeyOptions();
  const std::string comment = parser.StringAfter("COMMENT").value_or("");
  return Change(
      [=](auto& storage, auto& caller) {
        storage.CreateCredential(caller, name, type, options, comment);
      },
      excused);
}

Plan AlterCredential(Parser& parser) {
  const std::string name = CredentialName(parser);
  if (parser.Accept("RENAME TO")) {
    const std::string to = CredentialName(parser);
    return Change([=](auto& storage, auto& caller) { storage.RenameCredential(caller, name, to); });
  }
  parser.Accept("SET");
  parser.Expect("OPTIONS");
  const KeyOptions options = Options(parser);
  return Change([=](auto& storage, auto& caller) { storage.SetOptions(caller, name, options); });
}

Plan DropCredential(Parser& parser) {
  const auto excused = IfExists(parser);
  const std::string name = CredentialName(parser);
  return Change([=](auto& storage, auto& caller) { storage.DropCredential(caller, name); },
                excused);
}

Plan CreateLocation(Parser& parser) {
  const auto excused = IfNotExists(parser);
  const std::string name = LocationName(parser);
  parser.Expect("URL");
  const std::string url = parser.String();
  std::optional<std::string> credential;
  if (parser.Accept("WITH (")) {
    parser.Accept("STORAGE");
    parser.Expect("CREDENTIAL");
    credential = CredentialName(parser);
    parser.Expect(")");
  }
  const std::string comment = parser.StringAfter("COMMENT").value_or("");
  return Change(
      [=](auto& storage, auto& caller) {
        storage.CreateLocation(caller, name, url, credential, comment);
      },
      excused);
}

Plan AlterLocation(Parser& parser) {
  const std::string name = LocationName(parser);
  if (parser.Accept("RENAME TO")) {
    const std::string to = LocationName(parser);
    return Change([=](auto& storage, auto& caller) { storage.RenameLocation(caller, name, to); });
  }
  if (const auto url = parser.StringAfter("SET URL")) {
    const bool force = parser.Accept("FORCE");
    return Change([=](auto& storage, auto& caller) { storage.SetUrl(caller, name, *url, force); });
  }
  parser.Expect("SET STORAGE CREDENTIAL");
  const std::string keys = CredentialName(parser);
  return Change([=](auto& storage, auto& caller) { storage.SetCredential(caller, name, keys); });
}

Plan DropLocation(Parser& parser) {
  const auto excused = IfExists(parser);
  const std::string name = LocationName(parser);
  const bool force = parser.Accept("FORCE");
  return Change([=](auto& storage, auto& caller) { storage.DropLocation(caller, name, force); },
                excused);
}

Row WithOwnerAndComment(Session& session, const Securable& object, Row row) {
  const catalog::Grants::Entry entry = session.catalog.grants().Get(object);
  row.emplace_back(session.catalog.principals().NameOf(entry.owner_id));
  row.push_back(entry.comment.empty() ? Cell() : entry.comment);
  return row;
}

Result CredentialColumns() { return {.columns = {"name", "type", "options", "owner", "comment"}}; }

Row CredentialRow(Session& session, const StorageCredential& credential) {
  std::string options;
  for (const auto& [name, value] : credential.shown) {
    options +=
        fmt::format("{}{}={}", options.empty() ? "" : ", ", name, value.value_or("(secret)"));
  }
  return WithOwnerAndComment(session, Securable::StorageCredential(credential.row.name),
                             {credential.row.name, credential.row.type, options});
}

Result LocationColumns() {
  return {.columns = {"name", "url", "credential_name", "owner", "comment"}};
}

Row LocationRow(Session& session, const catalog::ExternalObjects& objects,
                const ExternalLocation& location) {
  const StorageCredential* credential = objects.CredentialOf(location);
  return WithOwnerAndComment(
      session, Securable::ExternalLocation(location.name),
      {location.name, location.url, credential != nullptr ? credential->row.name : Cell()});
}

bool IsListed(Session& session, const LikePattern& pattern, const Securable& object) {
  return pattern.Matches(object.path.front()) &&
         session.catalog.access().Allows(session.caller, Action::kBrowse, object);
}

Plan ShowCredentials(Parser& parser) {
  return [pattern = parser.Like()](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Metastore());
    const auto objects = session.catalog.external_storage().Current();
    Result result = CredentialColumns();
    for (const StorageCredential& credential : std::views::values(objects->credentials)) {
      if (!IsListed(session, pattern, Securable::StorageCredential(credential.row.name))) continue;
      result.rows.push_back(CredentialRow(session, credential));
    }
    return result;
  };
}

Plan ShowLocations(Parser& parser) {
  return [pattern = parser.Like()](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Metastore());
    const auto objects = session.catalog.external_storage().Current();
    Result result = LocationColumns();
    for (const ExternalLocation& location : std::views::values(objects->locations)) {
      if (!IsListed(session, pattern, Securable::ExternalLocation(location.name))) continue;
      result.rows.push_back(LocationRow(session, *objects, location));
    }
    return result;
  };
}

Plan DescribeCredential(Parser& parser) {
  return [name = CredentialName(parser)](Session& session) {
    Authorize(session, Action::kBrowse, Securable::StorageCredential(name));
    const auto objects = session.catalog.external_storage().Current();
    Result result = CredentialColumns();
    result.rows.push_back(CredentialRow(session, objects->Credential(name)));
    return result;
  };
}

Plan DescribeLocation(Parser& parser) {
  return [name = LocationName(parser)](Session& session) {
    Authorize(session, Action::kBrowse, Securable::ExternalLocation(name));
    const auto objects = session.catalog.external_storage().Current();
    Result result = LocationColumns();
    result.rows.push_back(LocationRow(session, *objects, objects->Location(name)));
    return result;
  };
}

}  // namespace

std::span<const Statement> StorageStatements() {
  static constexpr std::array kStatements{
      Statement{"CREATE STORAGE CREDENTIAL", CreateCredential},
      Statement{"ALTER STORAGE CREDENTIAL", AlterCredential},
      Statement{"DROP STORAGE CREDENTIAL", DropCredential},
      Statement{"SHOW STORAGE CREDENTIALS", ShowCredentials},
      Statement{"DESCRIBE|DESC STORAGE CREDENTIAL", DescribeCredential},
      Statement{"CREATE EXTERNAL LOCATION", CreateLocation},
      Statement{"ALTER EXTERNAL LOCATION", AlterLocation},
      Statement{"DROP EXTERNAL LOCATION", DropLocation},
      Statement{"SHOW EXTERNAL LOCATIONS", ShowLocations},
      Statement{"DESCRIBE|DESC EXTERNAL LOCATION", DescribeLocation},
  };
  return kStatements;
}

}  // namespace tarn::sql
