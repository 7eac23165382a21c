#include "metastore/migrations.h"

#include <array>

#include "base/error.h"

namespace tarn::metastore {
namespace {

// Text is compared byte by byte. The columns are described with their rows, in queries.h.
constexpr auto kSteps = std::to_array<std::string_view>({
    R"(
CREATE TABLE catalogs (
  name_key TEXT PRIMARY KEY
);

CREATE TABLE namespaces (
  id TEXT PRIMARY KEY,
  parent_key TEXT NOT NULL,
  name_key TEXT NOT NULL,
  name TEXT NOT NULL,
  properties TEXT NOT NULL,
  UNIQUE (parent_key, name_key)
);

CREATE TABLE relations (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL CHECK (kind IN ('table', 'view', 'delta')),
  namespace_id TEXT NOT NULL,
  name_key TEXT NOT NULL,
  name TEXT NOT NULL,
  metadata_location TEXT NOT NULL,
  managed_folder TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('live', 'dropped', 'doomed', 'purging', 'staged')),
  expires_ms BIGINT NOT NULL,
  dropped_from TEXT NOT NULL
);
CREATE UNIQUE INDEX relations_by_name ON relations (namespace_id, name_key) WHERE state = 'live';
CREATE INDEX relations_by_origin ON relations (dropped_from) WHERE state <> 'live';
CREATE INDEX relations_by_expiry ON relations (expires_ms) WHERE state <> 'live';

CREATE TABLE claims (
  url TEXT PRIMARY KEY,
  relation_id TEXT NOT NULL REFERENCES relations (id) ON DELETE CASCADE
);
CREATE INDEX claims_by_relation ON claims (relation_id);

CREATE TABLE unsynced_files (
  number BIGINT NOT NULL,
  url TEXT NOT NULL,
  bytes BYTEA NOT NULL
);

CREATE TABLE receipts (
  request_key TEXT PRIMARY KEY,
  fingerprint TEXT NOT NULL,
  expires_ms BIGINT NOT NULL,
  status BIGINT NOT NULL,
  metadata_location TEXT NOT NULL,
  body TEXT NOT NULL
);
CREATE INDEX receipts_by_expiry ON receipts (expires_ms);

CREATE TABLE securables (
  key TEXT PRIMARY KEY,
  owner_id TEXT NOT NULL,
  comment TEXT NOT NULL
);

CREATE TABLE grants (
  key TEXT NOT NULL,
  principal_id TEXT NOT NULL,
  privilege TEXT NOT NULL,
  PRIMARY KEY (key, principal_id, privilege)
);

CREATE TABLE settings (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
);

CREATE TABLE audit (
  number BIGINT PRIMARY KEY,
  written_ms BIGINT NOT NULL,
  events BYTEA NOT NULL
);

CREATE TABLE principals (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL CHECK (kind IN ('user', 'service principal', 'group')),
  name_key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  read_only BIGINT NOT NULL,
  default_catalog TEXT NOT NULL,
  issuer TEXT NOT NULL,
  external_name TEXT NOT NULL,
  created_ms BIGINT NOT NULL
);
INSERT INTO principals VALUES
  ('admin', 'user', 'admin', 'admin', 0, '', '', '', 0),
  ('admins', 'group', 'admins', 'admins', 0, '', '', '', 0),
  ('account users', 'group', 'account users', 'account users', 0, '', '', '', 0);

CREATE TABLE memberships (
  group_id TEXT NOT NULL REFERENCES principals (id) ON DELETE CASCADE,
  member_id TEXT NOT NULL REFERENCES principals (id) ON DELETE CASCADE,
  PRIMARY KEY (group_id, member_id)
);
CREATE INDEX memberships_by_member ON memberships (member_id);
INSERT INTO memberships VALUES ('admins', 'admin');

CREATE TABLE secrets (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL CHECK (kind IN ('token', 'client secret')),
  principal_id TEXT NOT NULL REFERENCES principals (id) ON DELETE CASCADE,
  hash BYTEA NOT NULL,
  comment TEXT NOT NULL,
  created_ms BIGINT NOT NULL,
  expires_ms BIGINT NOT NULL
);
CREATE INDEX secrets_by_principal ON secrets (principal_id);

CREATE TABLE storage_credentials (
  id TEXT PRIMARY KEY,
  name_key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  type TEXT NOT NULL,
  sealed_options BYTEA NOT NULL
);

CREATE TABLE external_locations (
  id TEXT PRIMARY KEY,
  name_key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  url TEXT NOT NULL UNIQUE,
  credential_id TEXT NOT NULL
);

CREATE TABLE reservations (
  url TEXT PRIMARY KEY,
  principal_id TEXT NOT NULL,
  table_key TEXT NOT NULL,
  held_until_ms BIGINT NOT NULL
);
CREATE INDEX reservations_by_table ON reservations (principal_id, table_key);
)",
    R"(
ALTER TABLE securables ADD COLUMN settings TEXT NOT NULL DEFAULT '{}';
-- The tables that exist were made with no thought of their old snapshots expiring.
UPDATE securables SET settings = '{"predictive_optimization":"false"}'
  WHERE key LIKE '/%:%' OR key LIKE 'dropped/%';

CREATE TABLE jobs (
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  subject TEXT NOT NULL,
  payload TEXT NOT NULL,
  reason TEXT NOT NULL,
  priority BIGINT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('waiting', 'running', 'succeeded', 'failed')),
  attempts BIGINT NOT NULL,
  due_ms BIGINT NOT NULL,
  created_ms BIGINT NOT NULL,
  lease TEXT NOT NULL,
  outcome TEXT NOT NULL,
  started_ms BIGINT NOT NULL
);
CREATE INDEX jobs_unfinished ON jobs (kind, subject) WHERE state IN ('waiting', 'running');
CREATE INDEX jobs_by_age ON jobs (created_ms);

CREATE TABLE tallies (
  kind BIGINT NOT NULL,
  table_key TEXT NOT NULL,
  day BIGINT NOT NULL,
  detail TEXT NOT NULL,
  principal TEXT NOT NULL,
  outside BIGINT NOT NULL,
  uses BIGINT NOT NULL,
  last_ms BIGINT NOT NULL,
  PRIMARY KEY (kind, table_key, day, detail, principal, outside)
);
CREATE INDEX tallies_by_time ON tallies (last_ms);
)",
    R"(
CREATE TABLE volumes (
  url TEXT PRIMARY KEY,
  volume_key TEXT NOT NULL
);
)",
    // What replicas tell each other. None of it outlasts them, so a backup needs none of it.
    R"(
CREATE TABLE changes (
  number BIGINT PRIMARY KEY,
  replica TEXT NOT NULL,
  topic TEXT NOT NULL,
  key TEXT NOT NULL
);
INSERT INTO changes VALUES (0, '', '', '');

CREATE TABLE replicas (
  id TEXT PRIMARY KEY,
  until_ms BIGINT NOT NULL
);

CREATE TABLE plans (
  id TEXT PRIMARY KEY,
  principal_id TEXT NOT NULL,
  table_key TEXT NOT NULL,
  replica TEXT NOT NULL,
  created_ms BIGINT NOT NULL,
  page_count BIGINT NOT NULL,
  made_from TEXT NOT NULL,
  failure TEXT NOT NULL
);
CREATE INDEX plans_by_principal ON plans (principal_id, created_ms);

CREATE TABLE plan_pages (
  plan_id TEXT NOT NULL REFERENCES plans (id) ON DELETE CASCADE,
  number BIGINT NOT NULL,
  page BYTEA NOT NULL,
  PRIMARY KEY (plan_id, number)
);

CREATE TABLE errands (
  id TEXT PRIMARY KEY,
  replica TEXT NOT NULL,
  created_ms BIGINT NOT NULL,
  question BYTEA NOT NULL,
  answer BYTEA NOT NULL
);
)",
    R"(
CREATE TABLE compatibility_copies (
  id TEXT PRIMARY KEY,
  url TEXT NOT NULL UNIQUE,
  ended BIGINT NOT NULL,
  progress TEXT NOT NULL
);
)",
    R"(
CREATE INDEX jobs_by_urgency ON jobs (kind, priority DESC, created_ms)
  WHERE state IN ('waiting', 'running');
CREATE INDEX jobs_running ON jobs (kind) WHERE state = 'running';
)",
    "CREATE INDEX jobs_by_subject ON jobs (subject, kind);",
});

}  // namespace

std::span<const std::string_view> Migrations() { return kSteps; }

void Migrate(Connection& db, std::span<const std::string_view> steps) {
  db.Script("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)");
  const int64_t applied = db.Query("SELECT count(*) FROM migrations").front().Number(0);
  if (applied > std::ssize(steps)) {
    throw Error(ErrorCode::kUnsupported,
                "the metastore has schema {}, and this program knows only up to {}", applied,
                steps.size())
        .WithHint("run the newer Tarn that last used it");
  }
  for (int64_t done = applied; done < std::ssize(steps); ++done) {
    db.Script(std::string(steps[done]));
    db.Execute("INSERT INTO migrations VALUES ($1)", {done + 1});
  }
}

}  // namespace tarn::metastore
