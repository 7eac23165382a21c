#include "query/reading.h"

#include <algorithm>
#include <numeric>

#include "catalog/catalog.h"
#include "catalog/open_table.h"
#include "engine/scan.h"
#include "query/casts.h"
#include "query/system_tables.h"
#include "schema/value_text.h"

namespace tarn::query {

namespace {

using enum TypeKind;

// A failure to read a table names the table, and its files only from the table's own folder on.
Error Reworded(const Error& error, const Scan& scan) {
  const ErrorCode code = error.code();
  if (!scan.snapshot || code == ErrorCode::kUnavailable || code == ErrorCode::kLimitExceeded)
    return error;
  if (scan.concealed) {
    return Error(code, "a table beneath a view or a function cannot be read")
        .WithHint("its owner can see why");
  }
  const std::string folder = scan.snapshot->layout().location + '/';
  std::string message = error.message();
  for (size_t at = 0; (at = message.find(folder, at)) != std::string::npos;)
    message.erase(at, folder.size());
  return Error(code, "{}: {}", catalog::Securable::Of(scan.name).FullName(), message)
      .WithHint(error.hint());
}

}  // namespace

Reading::Reading(Services& its_services, catalog::Caller& its_caller, Context its_context)
    : services(its_services),
      caller(its_caller),
      context(std::move(its_context)),
      invoker{.principal = context.invoker.value_or(caller.principal), .origin = caller.origin},
      now_ms_(services.catalog.clock().NowMs()) {}

engine::Worker& Reading::worker() {
  if (!worker_) worker_ = services.engine.Take(context.stop, context.limits);
  return *worker_;
}

table::SnapshotPtr Reading::Load(const catalog::RelationName& name, const table::AsOf& as_of) {
  const std::string key = name.Key();
  for (const Loaded& loaded : loaded_) {
    if (loaded.key == key && loaded.as_of == as_of) return loaded.snapshot;
  }
  const table::SnapshotPtr raw = catalog::OpenTable(services.catalog, caller, name)->Load(as_of);
  dependence.snapshots.emplace_back(name, raw);
  return loaded_.emplace_back(key, as_of, services.protect(invoker, name, raw, context.stop))
      .snapshot;
}

const catalog::DefinedView& Reading::LoadView(const catalog::RelationName& name) {
  const std::string key = name.Key();
  if (!views_.contains(key)) views_.emplace(key, services.catalog.views().LoadDefined(name));
  return views_.at(key);
}

void Reading::NoteSource(const catalog::RelationName& name) {
  if (std::ranges::count(sources, name.Key(), &catalog::RelationName::Key) > 0) return;
  sources.push_back(name);
}

void Reading::CountReads() {
  if (context.is_trial) return;
  for (; counted_ < sources.size(); ++counted_)
    services.catalog.usage().NoteRead(caller, sources[counted_]);
}

std::set<std::string> GroupsOf(catalog::Catalog& catalog, const catalog::Principal& principal) {
  std::set<std::string> names;
  for (const std::string& id : principal.ids) {
    const auto row = catalog.principals().directory().FindById(id);
    if (row && row->kind == catalog::PrincipalKind::kGroup)
      names.insert(catalog::FoldName(row->name));
  }
  return names;
}

Term Reading::IsMember(const Term& group) {
  Terms groups{Fill("lower($0)", {kString}, {Cast(group, Type{kString})})};
  for (const std::string& name : GroupsOf(services.catalog, invoker.principal)) {
    groups.push_back(StringLiteral(name));
  }
  if (group.literal) {
    const std::string name = catalog::FoldName(*group.literal);
    dependence.groups.insert(name);
    return Literal(std::ranges::count(groups, name, &Term::literal) > 0 ? "true" : "false",
                   {kBoolean});
  }
  dependence.every_group = true;
  groups.push_back(StringLiteral(std::string(1, '\0')));  // IN needs a value, and no name is this
  return Apply("in", std::move(groups));
}

std::optional<Term> Reading::SessionFunction(const std::string& name, const Terms& args) {
  const auto is = [&](std::string_view names, size_t count = 0) {
    return args.size() == count && IsOneOf({Token::Kind::kWord, name}, names);
  };
  if (is("is_account_group_member|is_member", 1)) return IsMember(args[0]);
  if (is("current_user|session_user|user")) {
    dependence.user = true;
    return StringLiteral(invoker.principal.name);
  }
  if (is("current_date|curdate")) {
    dependence.date = true;
    return Literal(FormatDate(now_ms_ / kDayMs), {kDate});
  }
  if (is("unix_timestamp")) {
    dependence.varies = true;
    return Literal(std::to_string(now_ms_ / kSecondMs), {kLong});
  }
  if (is("current_timestamp|now|getdate|localtimestamp")) {
    dependence.varies = true;
    return Literal(FormatTimestamp(now_ms_ * 1000),
                   {name == "localtimestamp" ? kTimestamp : kTimestampTz});
  }
  return std::nullopt;
}

// CatalogNames marks a scan's place with its number between two NULs, which no other part of the
// text can hold. With a # before the number, it stands for the count of the scan's rows.
std::string Work::Finish(std::string_view sql) {
  catalog::Catalog& catalog = reading.services.catalog;
  std::map<std::string_view, std::string> selects;
  const auto prepare = [&](size_t index, bool counts) {
    Scan& scan = scans.at(index);
    if (counts) {
      return engine::PrepareCount(reading.worker(), *scan.snapshot, scan.snapshot->LoadFiles({}));
    }
    const Predicate filter = translation.FilterOf(index);
    if (!scan.snapshot) {
      return PrepareSystemTable(catalog, *scan.reader, scan.name, reading.worker(), filter);
    }
    catalog.usage().NoteFilter(scan.name, scan.snapshot->layout().columns, filter);
    return engine::PrepareScan(reading.worker(), *scan.snapshot, scan.snapshot->LoadFiles({filter}),
                               {.marks_binary = !is_only_shown});
  };
  std::string whole;
  for (size_t mark = 0; (mark = sql.find('\0')) != std::string_view::npos;) {
    const size_t end = sql.find('\0', mark + 1);
    const std::string_view key = sql.substr(mark + 1, end - mark - 1);
    const bool counts = key.starts_with('#');
    const size_t index = ParseInteger<size_t>(key.substr(counts ? 1 : 0)).value_or(SIZE_MAX);
    if (selects.contains(key)) translation.Spend(selects[key].size());
    try {
      if (!selects.contains(key)) selects[key] = prepare(index, counts);
    } catch (const Error& error) {
      throw Reworded(error, scans.at(index));
    }
    whole.append(sql.substr(0, mark)).append(selects[key]);
    sql.remove_prefix(end + 1);
  }
  reading.dependence.varies = reading.dependence.varies || translation.varies;
  reading.CountReads();
  return whole.append(sql);
}

std::vector<std::string> Work::Explain() {
  const auto bytes = [](const std::vector<table::DataFile>& files) {
    const auto add = [](int64_t sum, const table::DataFile& file) { return sum + file.size; };
    return FormatByteSize(std::accumulate(files.begin(), files.end(), int64_t{0}, add));
  };
  std::vector<std::string> lines;
  for (size_t index = 0; index < scans.size(); ++index) {
    const Scan& scan = scans[index];
    // Which files a condition keeps says something of rows that a view may be there to hide.
    if (scan.concealed) {
      lines.emplace_back("Scan a table on its view's or function's rights");
      continue;
    }
    std::string& line = lines.emplace_back("Scan " + catalog::Securable::Of(scan.name).FullName());
    if (!scan.snapshot) continue;
    const auto kept = scan.snapshot->LoadFiles({translation.FilterOf(index)});
    const auto all = scan.snapshot->LoadFiles({});
    line +=
        fmt::format(": {} of {} files, {} of {}", kept.size(), all.size(), bytes(kept), bytes(all));
  }
  return lines;
}

}  // namespace tarn::query
