// Finds the table, view or function that a name means, and authorises its use.
#include <fmt/ranges.h>

#include <algorithm>

#include "catalog/catalog.h"
#include "catalog/functions.h"
#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/grammar.h"
#include "query/reading.h"
#include "query/store_value.h"
#include "query/streams.h"
#include "query/system_tables.h"
#include "query/views.h"

namespace tarn::query {
namespace {

using catalog::Action;
using catalog::RelationName;
using catalog::Securable;
using enum TypeKind;

constexpr size_t kMaxViewDepth = 32;
constexpr size_t kMaxScans = 1000;
constexpr int kMaxExpansions = 10'000;
constexpr size_t kMaxConstantBytes = 256 << 10;
// What a byte of a stored text or of a pattern may become, once it is parsed.
constexpr size_t kGrowth = 16;

// Stored texts have no parameters.
const StringMap kNoParameters;

void CheckNotCancelled(const Reading& reading) {
  if (!reading.context.stop.stop_requested()) return;
  throw Error(ErrorCode::kUnavailable, "the statement was cancelled");
}

Term Named(Term term, const Path& function) {
  term.name = function.back() + "()";
  return term;
}

FileCall Concealing(FileCall call) {
  std::erase_if(call.options, [](const auto& option) {
    return AsciiLower(option.first).ends_with("concealvalues");
  });
  call.options["concealValues"] = "true";
  return call;
}

}  // namespace

CatalogNames::CatalogNames(Work& work, catalog::Caller& rights, catalog::NamespaceName home)
    : work_(work), reading_(work.reading), rights_(rights), home_(std::move(home)) {}

CatalogNames::CatalogNames(Work& work, const Bindings* bindings)
    : CatalogNames(
          work, work.reading.caller,
          {catalog::FoldName(work.reading.context.catalog), {work.reading.context.schema}}) {
  bindings_ = bindings;
  is_statement_ = true;
}

RelationName CatalogNames::Resolve(const Path& path) const {
  RelationName name{home_, path.back()};
  if (path.size() == 2) name.space.levels = {path[0]};
  if (path.size() > 2)
    name.space = {catalog::FoldName(path[0]), {path.begin() + 1, path.end() - 1}};
  return name;
}

void CatalogNames::CheckUnconfined(std::string_view what) const {
  if (confined_) Invalid("an expression that a table keeps cannot use {}", what);
}

void CatalogNames::CheckMayStream() const {
  const Streams* streams = reading_.context.streams;
  if (is_statement_ && streams != nullptr && streams->Flows()) return;
  throw Error(ErrorCode::kInvalidArgument, "STREAM is only for the query of a streaming table")
      .WithHint("leave it out to read every row; a table that is called stream takes backticks");
}

Relation CatalogNames::OpenStream(const Path& path, OnChange on_change) {
  CheckMayStream();
  const RelationName name = Resolve(path);
  catalog::Catalog& catalog = reading_.services.catalog;
  catalog.access().Authorize(rights_, Action::kRead, Securable::Of(name));
  const auto row = catalog.relations().Find(name);
  if (FindSystemColumns(name) || (row && row->kind == catalog::Kind::kView)) {
    Invalid("{} is no stored table, so it has no STREAM", Securable::Of(name).FullName());
  }
  reading_.NoteSource(name);
  const table::SnapshotPtr rows = reading_.context.streams->OpenTable(name, on_change);
  return AddScan(
      {.name = name,
       .snapshot = reading_.services.protect(reading_.invoker, name, rows, reading_.context.stop)});
}

Terms CatalogNames::Describe(const std::string& sql) {
  Terms columns;
  for (const engine::TextColumn& column : reading_.worker().Describe(sql)) {
    columns.push_back({.type = engine::ParseSqlType(column.type), .name = column.name});
  }
  return columns;
}

Relation CatalogNames::AddScan(Scan added) {
  const size_t index = work_.scans.size();
  if (index == kMaxScans) {
    throw Error(ErrorCode::kLimitExceeded, "a query reads tables in at most {} places", kMaxScans);
  }
  const Securable object = Securable::Of(added.name);
  // A system table's rows depend on who reads it.
  const catalog::Access& access = reading_.services.catalog.access();
  added.concealed =
      !is_statement_ && (!added.snapshot || !access.Allows(reading_.caller, Action::kRead, object));
  const Scan& scan = work_.scans.emplace_back(std::move(added));
  Relation relation{.sql = fmt::format("{0}{1}{0}", '\0', index), .name = object.path};
  if (scan.snapshot) relation.count = fmt::format("{0}#{1}{0}", '\0', index);
  for (const Field& field :
       (scan.snapshot ? scan.snapshot->layout().columns : scan.system_columns).fields) {
    relation.columns.push_back(
        {.type = field.type,
         .name = field.name,
         .char_length = scan.snapshot ? CharLength(scan.snapshot->layout(), field) : 0,
         .origin = Origin{{index}, &field}});
  }
  return relation;
}

std::optional<Relation> CatalogNames::OpenSystemTable(const RelationName& name) {
  std::optional<Type> columns = FindSystemColumns(name);
  if (!columns) return std::nullopt;
  work_.translation.varies = true;
  return AddScan({.name = name, .system_columns = *std::move(columns), .reader = rights_});
}

Relation CatalogNames::Open(const Path& path, const table::AsOf& as_of) {
  CheckUnconfined("a table");
  CheckNotCancelled(reading_);
  if (bindings_ != nullptr && path.size() == 1) {
    const auto bound = bindings_->find(AsciiLower(path[0]));
    if (bound != bindings_->end()) return {bound->second, Describe(bound->second), path};
  }
  const RelationName name = Resolve(path);
  const auto timeless = [&](Relation relation) {
    if (as_of != table::AsOf())
      Invalid("{} is no stored table, so it has no versions", fmt::join(path, "."));
    return relation;
  };
  if (auto system = OpenSystemTable(name)) return timeless(*std::move(system));
  catalog::Catalog& catalog = reading_.services.catalog;
  const Securable its_catalog = Securable::Of(catalog::NamespaceName{name.space.catalog});
  if (!is_statement_ && !(catalog.FindCatalog(name.space.catalog) &&
                          catalog.access().MayKnow(rights_, its_catalog))) {
    throw Error(ErrorCode::kNotFound, "Catalog does not exist: {}", name.space.catalog)
        .WithHint(
            "if that is an engine's own name for a catalog, USE it there and leave it out of the "
            "view's text");
  }
  catalog.access().Authorize(rights_, Action::kRead, Securable::Of(name));
  const auto row = catalog.IsDelta(name) ? std::nullopt : catalog.relations().Find(name);
  const bool is_view = row && row->kind == catalog::Kind::kView;
  const auto snapshot = is_view ? nullptr : reading_.Load(name, as_of);
  Relation relation =
      is_view ? timeless(OpenView(name)) : AddScan({.name = name, .snapshot = snapshot});
  reading_.NoteSource(name);
  return relation;
}

Relation CatalogNames::OpenFiles(const FileCall& written, bool stream) {
  CheckUnconfined("files");
  CheckNotCancelled(reading_);
  if (stream) CheckMayStream();
  // A view's reader must not learn from an error what the view leaves out.
  const FileCall call =
      rights_.principal.id == reading_.caller.principal.id ? written : Concealing(written);
  if (Streams* streams = reading_.context.streams) {
    const FileRows rows = streams->OpenFiles(rights_, call, stream, reading_.worker());
    work_.translation.Spend(rows.sql.size());
    return RelationOf(rows);
  }
  const FileSource source(reading_.services.catalog, rights_, call);
  const std::vector<SourceFile> files = source.List();
  if (files.empty() && !source.has_schema()) {
    throw Error(ErrorCode::kNotFound, "there are no files at {}", call.path)
        .WithHint("LIST shows a folder; names that start with _ or a dot are passed over");
  }
  work_.translation.varies = true;
  ++work_.file_reads;
  const FileRows rows = source.Read(reading_.worker(), files);
  work_.translation.Spend(rows.sql.size());
  return RelationOf(rows);
}

catalog::Caller CatalogNames::RightsOf(const std::string& principal_id,
                                       const Securable& object) const {
  if (principal_id == rights_.principal.id) return {rights_.principal, rights_.origin};
  const auto principal = reading_.services.catalog.principals().directory().Resolve(principal_id);
  if (principal) return {*principal, rights_.origin};
  throw Error(ErrorCode::kForbidden, "{} runs on the rights of a principal that no longer exists",
              object.FullName())
      .WithHint("its owner can check its text, and then take it over with ALTER ... OWNER TO");
}

void CatalogNames::Expand(const Securable& object, const std::function<void()>& translate) {
  if (std::ranges::count(work_.open, object.Key()) > 0)
    Invalid("{} is defined by itself", object.FullName());
  if (work_.open.size() == kMaxViewDepth || ++work_.expansions > kMaxExpansions) {
    throw Error(ErrorCode::kLimitExceeded,
                "a query uses views and functions at most {} deep, and in {} places", kMaxViewDepth,
                kMaxExpansions);
  }
  CheckNotCancelled(reading_);
  work_.open.push_back(object.Key());
  try {
    translate();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kLimitExceeded) throw;
    // Its hint may list columns that the reader has no right to know of.
    const bool hinted = error.code() != ErrorCode::kInvalidArgument;
    throw Error(error.code(), "in {}: {}", object.FullName(), error.message())
        .WithHint(hinted ? error.hint() : "");
  }
  work_.open.pop_back();
}

Relation CatalogNames::OpenView(const RelationName& name) {
  const Securable object = Securable::Of(name, catalog::Kind::kView);
  const catalog::DefinedView& stored = reading_.LoadView(name);
  catalog::Caller rights = RightsOf(stored.definer_id.value_or(rights_.principal.id), object);
  reading_.dependence.views.insert(fmt::format("{} {} {}", stored.metadata.view_uuid,
                                               stored.metadata.current_version_id,
                                               rights.principal.id));
  const size_t first_scan = work_.scans.size();
  const int file_reads = work_.file_reads;
  Relation relation;
  Expand(object, [&] {
    const ViewText view = TextOf(stored.metadata);
    work_.translation.Spend(kGrowth * view.sql.size());
    CatalogNames names(work_, rights,
                       {view.catalog.empty() ? name.space.catalog : catalog::FoldName(view.catalog),
                        view.space.empty() ? name.space.levels : view.space});
    Translator translator(work_.translation, names);
    relation = Conform(translator, translator.Query(ParseSelect(view.sql, kNoParameters)), view);
  });
  // DuckDB would test the reader's conditions first, and one that fails can quote a row that the
  // view leaves out. It moves nothing past an OFFSET.
  const auto scans = work_.scans.begin() + static_cast<ptrdiff_t>(first_scan);
  if (rights.principal.id != rights_.principal.id &&
      (work_.file_reads > file_reads ||
       std::any_of(scans, work_.scans.end(), std::mem_fn(&Scan::concealed)))) {
    relation.sql += " OFFSET 0";
  }
  relation.name = object.path;
  return relation;
}

Term CatalogNames::CallStored(const RelationName& name, Terms args) {
  catalog::Catalog& catalog = reading_.services.catalog;
  const Securable object = Securable::Function(name);
  const auto function = FindFunction(catalog, name);
  if (!function || !catalog.access().MayKnow(rights_, object)) {
    throw Error(ErrorCode::kNotFound,
                "there is no function {} that takes {} arguments, built in or in {}", name.name,
                args.size(), object.Parent().FullName())
        .WithHint("SHOW SYSTEM FUNCTIONS lists those that are built in");
  }
  CheckUnconfined("a SQL function");
  catalog.access().Authorize(rights_, Action::kExecute, object);
  reading_.dependence.functions.emplace(object.Key(), *function);
  if (args.size() != function->parameters.size()) {
    Invalid("{} takes {} arguments, and not {}", object.FullName(), function->parameters.size(),
            args.size());
  }
  Scope scope;
  for (size_t i = 0; i < args.size(); ++i) {
    const catalog::Function::Parameter& parameter = function->parameters[i];
    Term value = Cast(std::move(args[i]), ParseDataType(parameter.type), OnFailure::kFail);
    value.name = parameter.name;
    scope.columns.push_back({{name.name}, std::move(value)});
  }
  catalog::Caller rights = RightsOf(function->definer_id, object);
  work_.translation.Spend(kGrowth * function->body.size());
  Term result;
  Expand(object, [&] {
    CatalogNames names(work_, rights, {catalog::FoldName(function->catalog), {function->schema}});
    const Term body =
        Translator(work_.translation, names).Value(ParseExpr(function->body, kNoParameters), scope);
    result = Cast(body, ParseDataType(function->returns), OnFailure::kFail);
  });
  return result;
}

std::optional<Term> CatalogNames::Call(const Path& path, Terms args, bool bare) {
  const std::string name = path.size() == 1 ? AsciiLower(path[0]) : "";
  const auto is = [&](std::string_view names) {
    return IsOneOf({Token::Kind::kWord, name}, names);
  };
  if (bare && !is("current_date|current_timestamp|current_user|session_user|user"))
    return std::nullopt;
  if (auto term = reading_.SessionFunction(name, args)) return Named(*std::move(term), path);
  if (args.empty() && is("current_catalog")) return Named(StringLiteral(home_.catalog), path);
  if (args.empty() && is("current_schema|current_database"))
    return Named(StringLiteral(home_.Text()), path);
  return Named(CallStored(Resolve(path), std::move(args)), path);
}

// Its value is a string that is cast, and never a part of the text.
Expr CatalogNames::Parameter(const std::string& name) {
  CheckUnconfined("a parameter");
  const auto value = Lookup(reading_.context.parameters, name);
  const auto type = Lookup(reading_.context.parameter_types, name);
  if (!is_statement_ || (!value && !type))
    Invalid("no value was given for the parameter :{}", name);
  return CastOf(value ? LiteralOf(std::string(*value), {kString}) : Expr(),
                ParseDataType(type.value_or("STRING")));
}

std::optional<std::string> CatalogNames::Compute(const Term& constant) {
  auto text = std::move(reading_.worker().QueryText("SELECT " + constant.sql).at(0).at(0));
  const size_t size = text ? text->size() : 0;
  if (size > kMaxConstantBytes) {
    Invalid("a pattern, a name or a type has at most {}", FormatByteSize(kMaxConstantBytes));
  }
  work_.translation.Spend(kGrowth * size);
  return text;
}

}  // namespace tarn::query
