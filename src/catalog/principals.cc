#include "catalog/principals.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/secret_text.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr std::string_view kTopic = "principal";  // by id
constexpr size_t kMaxSecretCommentBytes = 1000;
constexpr size_t kMaxLinkBytes = 1000;

bool IsBuiltIn(std::string_view id) {
  return id == kAdminId || id == kAdminsId || id == kAllUsersId;
}

std::string TextOf(const PrincipalRow& row) {
  return fmt::format("{} {}", KeywordOf(row.kind), QuoteName(row.name));
}

std::string_view KeywordOf(SecretKind kind) {
  return kind == SecretKind::kToken ? "TOKEN" : "SECRET";
}

// For the audit.
std::string SettingsOf(const PrincipalRow& row) {
  std::string text =
      fmt::format("name {}, {}", QuoteName(row.name), row.read_only ? "READ ONLY" : "READ WRITE");
  if (!row.default_catalog.empty()) text += ", DEFAULT CATALOG " + QuoteName(row.default_catalog);
  if (!row.issuer.empty())
    text += fmt::format(", IDENTITY {} FROM {}", row.external_name, row.issuer);
  return text;
}

std::string TermsOf(const SecretRow& secret) {
  if (secret.expires_ms == metastore::kNever) return "id " + secret.id;
  return fmt::format("id {}, expires_ms {}", secret.id, secret.expires_ms);
}

}  // namespace

std::string_view KeywordOf(PrincipalKind kind) {
  constexpr auto kKeywords =
      std::to_array<std::string_view>({"USER", "SERVICE PRINCIPAL", "GROUP"});
  return kKeywords.at(static_cast<size_t>(kind));
}

Principals::Principals(Ledger& ledger, Grants& grants, const Clock& clock)
    : ledger_(ledger), grants_(grants), clock_(clock) {
  ledger_.changes().Follow(kTopic, Changes::Stage::kRules,
                           std::bind_front(&Principals::Reload, this));
}

void Principals::Reload(Connection& db, const Changes::Keys* ids) {
  DirectoryChange rows;
  const auto read = [&](metastore::PrincipalId id) {
    std::ranges::move(ListPrincipals(db, id), std::back_inserter(rows.saved));
    std::ranges::move(ListMemberships(db, id), std::back_inserter(rows.joined));
    std::ranges::move(ListSecrets(db, id), std::back_inserter(rows.saved_secrets));
  };
  if (ids == nullptr) read(std::nullopt);
  if (ids != nullptr) std::ranges::for_each(*ids, read);
  directory_.Replace(ids, rows);
}

// The plan is made within the write, where no other replica can change what it rests on.
void Principals::Change(Caller& caller, const std::function<void(DirectoryChange&)>& plan) {
  const std::scoped_lock lock(change_mutex_);
  ledger_.Write(caller, [&](Connection& db) {
    DirectoryChange change;
    plan(change);
    Store(db, caller, change);
  });
}

void Principals::Store(Connection& db, Caller& caller, const DirectoryChange& change) {
  for (const PrincipalRow& row : change.saved) {
    SavePrincipal(db, FoldName(row.name), row);
    caller.Announce(kTopic, row.id);
  }
  for (const Membership& membership : change.joined) {
    InsertMembership(db, membership);
    caller.Announce(kTopic, membership.member_id);
  }
  for (const Membership& membership : change.left) {
    DeleteMembership(db, membership);
    caller.Announce(kTopic, membership.member_id);
  }
  for (const SecretRow& secret : change.saved_secrets) {
    SaveSecret(db, secret);
    caller.Announce(kTopic, secret.principal_id);
  }
  for (const std::string& id : change.dropped_secrets) {
    DeleteSecret(db, id);
    caller.Announce(kTopic, directory_.FindSecret(id).value().principal_id);
  }
  for (const std::string& id : change.dropped) {
    grants_.ForgetPrincipal(db, caller, id);
    DeletePrincipal(db, id);
    caller.Announce(kTopic, id);
  }
}

std::optional<PrincipalRow> Principals::Find(std::string_view name) const {
  auto row = directory_.Find(name);
  return row ? row : directory_.FindById(AsciiLower(name));
}

std::optional<std::string> Principals::FindId(std::string_view name) const {
  const auto row = Find(name);
  return row ? std::optional(row->id) : std::nullopt;
}

std::string Principals::NameOf(std::string_view id) const {
  const auto row = directory_.FindById(std::string(id));
  return row ? row->name : std::string(id);
}

PrincipalRow Principals::Get(const PrincipalName& name) const {
  auto row = Find(name.name);
  if (!row) {
    throw Error(ErrorCode::kNotFound, "{} {:.300} does not exist", KeywordOf(name.kind),
                QuoteName(name.name))
        .WithHint(fmt::format("SHOW {}S lists those that do", KeywordOf(name.kind)));
  }
  if (row->kind != name.kind) {
    throw Error(ErrorCode::kInvalidArgument, "{} is a {}, not a {}", QuoteName(row->name),
                KeywordOf(row->kind), KeywordOf(name.kind));
  }
  return *std::move(row);
}

void Principals::Check(const PrincipalRow& row) const {
  CheckName(row.name);
  if (row.name.find("://") != std::string::npos || Trim(row.name) != row.name) {
    throw Error(ErrorCode::kInvalidArgument, "{} cannot be a principal's name", QuoteName(row.name))
        .WithHint(
            "leave out spaces at its ends, and '://', which marks the users of an OIDC provider");
  }
  if (const auto other = Find(row.name); other && other->id != row.id) {
    throw Error(ErrorCode::kAlreadyExists, "{} already exists", TextOf(*other))
        .WithHint("users, groups and service principals share one set of names");
  }
  if (row.kind == PrincipalKind::kGroup && !row.default_catalog.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "a group has no default catalog")
        .WithHint("set it on the members");
  }
  if (row.issuer.empty()) return;
  if (row.external_name.empty() || row.external_name.size() > kMaxLinkBytes) {
    throw Error(ErrorCode::kInvalidArgument, "an identity takes 1 to {} bytes", kMaxLinkBytes);
  }
  if (const auto other = directory_.FindLinked(row); other && other->id != row.id) {
    throw Error(ErrorCode::kInvalidArgument, "{} has this identity already", TextOf(*other))
        .WithHint(fmt::format("first run ALTER {} UNSET IDENTITY", TextOf(*other)));
  }
}

NewSecret Principals::Create(Caller& caller, const PrincipalName& name, const Edit& edit,
                             std::span<const PrincipalName> members) {
  PrincipalRow row{
      .id = RandomUuid(), .kind = name.kind, .name = name.name, .created_ms = clock_.NowMs()};
  edit(row);
  NewSecret secret{.principal_id = row.id};
  Change(caller, [&](DirectoryChange& change) {
    Check(row);
    if (directory_.size() >= kMaxPrincipals) {
      throw Error(ErrorCode::kLimitExceeded, "there are {} principals already", kMaxPrincipals)
          .WithHint("drop some, or let an OIDC provider's groups stand for its users");
    }
    change.saved = {row};
    caller.Note(fmt::format("CREATE {}", KeywordOf(row.kind)), TextOf(row), SettingsOf(row));
    Join(caller, row, members, change);
    if (row.kind == PrincipalKind::kServicePrincipal)
      secret = Mint(caller, SecretKind::kClientSecret, row, {}, change);
  });
  return secret;
}

void Principals::Alter(Caller& caller, const PrincipalName& name, const Edit& edit) {
  Change(caller, [&](DirectoryChange& change) {
    const PrincipalRow before = Get(name);
    PrincipalRow row = before;
    edit(row);
    if (IsBuiltIn(row.id) && (row.name != before.name || row.read_only || !row.issuer.empty())) {
      throw Error(ErrorCode::kInvalidArgument,
                  "{} is built in, so it cannot be renamed, pinned or linked", TextOf(before))
          .WithHint("create a principal of your own, and add it to a group");
    }
    Check(row);
    change.saved = {row};
    caller.Note(fmt::format("ALTER {}", KeywordOf(row.kind)), TextOf(before), SettingsOf(row));
  });
}

void Principals::Drop(Caller& caller, const PrincipalName& name) {
  Change(caller, [&](DirectoryChange& change) {
    const PrincipalRow row = Get(name);
    if (IsBuiltIn(row.id)) {
      throw Error(ErrorCode::kInvalidArgument, "{} is built in, so it cannot be dropped",
                  TextOf(row));
    }
    change.dropped = {row.id};
    caller.Note(fmt::format("DROP {}", KeywordOf(row.kind)), TextOf(row));
  });
}

PrincipalRow Principals::GetMember(const PrincipalName& name) const {
  auto row = Find(name.name);
  const bool fits =
      row && name.kind == PrincipalKind::kUser && row->kind == PrincipalKind::kServicePrincipal;
  return fits ? *std::move(row) : Get(name);
}

void Principals::Join(Caller& caller, const PrincipalRow& group,
                      std::span<const PrincipalName> members, DirectoryChange& change) const {
  const PrincipalPtr above = directory_.Resolve(group.id);  // null for a new group
  for (const PrincipalName& name : members) {
    const PrincipalRow member = GetMember(name);
    if (group.id == kAllUsersId || member.id == kAllUsersId) {
      throw Error(ErrorCode::kInvalidArgument,
                  "`account users` is everyone, so it neither takes members nor joins a group");
    }
    if (above && std::ranges::find(above->ids, member.id) != above->ids.end()) {
      throw Error(ErrorCode::kInvalidArgument, "{} would be a member of itself", TextOf(member));
    }
    change.joined.push_back({.group_id = group.id, .member_id = member.id});
    caller.Note("ADD MEMBER", TextOf(group), TextOf(member));
  }
}

void Principals::AddMembers(Caller& caller, std::string_view group,
                            std::span<const PrincipalName> members) {
  Change(caller, [&](DirectoryChange& change) {
    Join(caller, Get({PrincipalKind::kGroup, std::string(group)}), members, change);
  });
}

void Principals::RemoveMembers(Caller& caller, std::string_view group,
                               std::span<const PrincipalName> members) {
  Change(caller, [&](DirectoryChange& change) {
    const PrincipalRow parent = Get({PrincipalKind::kGroup, std::string(group)});
    for (const PrincipalName& name : members) {
      const PrincipalRow member = GetMember(name);
      if (parent.id == kAllUsersId || (parent.id == kAdminsId && member.id == kAdminId)) {
        throw Error(ErrorCode::kInvalidArgument, "{} is always in {}", TextOf(member),
                    TextOf(parent));
      }
      // To say nothing would pass for having taken the group's privileges away.
      const std::vector<PrincipalRow> groups = directory_.GroupsOf(member.id);
      if (std::ranges::find(groups, parent.id, &PrincipalRow::id) == groups.end()) {
        throw Error(ErrorCode::kNotFound, "{} is not a direct member of {}", TextOf(member),
                    TextOf(parent))
            .WithHint(fmt::format("SHOW GROUPS WITH {} lists its groups", TextOf(member)));
      }
      change.left.push_back({.group_id = parent.id, .member_id = member.id});
      caller.Note("REMOVE MEMBER", TextOf(parent), TextOf(member));
    }
  });
}

void Principals::SetTerms(SecretRow& secret, const SecretTerms& terms) const {
  if (terms.lifetime_ms) {
    if (*terms.lifetime_ms <= 0 || *terms.lifetime_ms > kMaxSecretLifetimeMs) {
      throw Error(ErrorCode::kInvalidArgument, "a lifetime must be above zero, and at most {} days",
                  kMaxSecretLifetimeMs / kDayMs);
    }
    secret.expires_ms = clock_.NowMs() + *terms.lifetime_ms;
  }
  secret.comment = terms.comment.value_or(secret.comment);
  if (secret.comment.size() > kMaxSecretCommentBytes) {
    throw Error(ErrorCode::kLimitExceeded, "this comment takes at most {} bytes",
                kMaxSecretCommentBytes);
  }
}

NewSecret Principals::Mint(Caller& caller, SecretKind kind, const PrincipalRow& holder,
                           const SecretTerms& terms, DirectoryChange& change) const {
  // Lists are in order of creation, which is how an operator tells the old secret from the new.
  last_minted_ms_ = std::max(clock_.NowMs(), last_minted_ms_ + 1);
  SecretRow secret{
      .id = NewSecretId(), .kind = kind, .principal_id = holder.id, .created_ms = last_minted_ms_};
  while (directory_.FindSecret(secret.id)) secret.id = NewSecretId();
  SetTerms(secret, terms);
  std::string text = NewSecretText(kind, secret.id);
  secret.hash = AsBytes(HashSecret(text));
  caller.Note(fmt::format("CREATE {}", KeywordOf(kind)), TextOf(holder), TermsOf(secret));
  change.saved_secrets = {std::move(secret)};
  return {.principal_id = holder.id, .text = std::move(text)};
}

NewSecret Principals::AddSecret(Caller& caller, SecretKind kind, const PrincipalName& holder,
                                const SecretTerms& terms) {
  NewSecret secret;
  Change(caller, [&](DirectoryChange& change) {
    const PrincipalRow row = GetMember(holder);
    const std::vector<SecretRow> held = directory_.SecretsOf(row.id, kind);
    for (const SecretRow& old : held) {
      if (old.expires_ms <= clock_.NowMs()) change.dropped_secrets.push_back(old.id);
    }
    const size_t most = kind == SecretKind::kToken ? kMaxTokens : kMaxClientSecrets;
    if (held.size() - change.dropped_secrets.size() >= most) {
      throw Error(ErrorCode::kLimitExceeded, "{} has {} {}s already", TextOf(row), most,
                  AsciiLower(KeywordOf(kind)))
          .WithHint(
              fmt::format("drop one that is no longer used; the oldest goes with DROP {} '{}'",
                          KeywordOf(kind), held.front().id));
    }
    secret = Mint(caller, kind, row, terms, change);
  });
  return secret;
}

std::optional<SecretRow> Principals::FindSecret(SecretKind kind, std::string_view id) const {
  auto secret = directory_.FindSecret(IdInSecret(kind, id).value_or(std::string(id)));
  return secret && secret->kind == kind ? secret : std::nullopt;
}

SecretRow Principals::GetSecret(SecretKind kind, std::string_view id) const {
  if (auto secret = FindSecret(kind, id)) return *std::move(secret);
  throw Error(ErrorCode::kNotFound, "no {} has this id", AsciiLower(KeywordOf(kind)))
      .WithHint(fmt::format("SHOW {}S lists the ids", KeywordOf(kind)));
}

void Principals::AlterSecret(Caller& caller, SecretKind kind, std::string_view id,
                             const SecretTerms& terms) {
  Change(caller, [&](DirectoryChange& change) {
    SecretRow secret = GetSecret(kind, id);
    if (secret.expires_ms <= clock_.NowMs()) {
      throw Error(ErrorCode::kInvalidArgument, "{} {} has expired", KeywordOf(kind), secret.id)
          .WithHint("create a new one");
    }
    SetTerms(secret, terms);
    caller.Note(fmt::format("ALTER {}", KeywordOf(kind)), HolderOf(secret), TermsOf(secret));
    change.saved_secrets = {std::move(secret)};
  });
}

void Principals::DropSecret(Caller& caller, SecretKind kind, std::string_view id) {
  Change(caller, [&](DirectoryChange& change) {
    const SecretRow secret = GetSecret(kind, id);
    caller.Note(fmt::format("DROP {}", KeywordOf(kind)), HolderOf(secret), TermsOf(secret));
    change.dropped_secrets = {secret.id};
  });
}

std::string Principals::HolderOf(const SecretRow& secret) const {
  return TextOf(directory_.FindById(secret.principal_id).value_or(PrincipalRow{}));
}

}  // namespace tarn::catalog
