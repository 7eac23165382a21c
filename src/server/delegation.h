// Answers that hold a table, with the access to its files that X-Iceberg-Access-Delegation asks
// for.
#pragma once
#include <string_view>

#include "server/rest_call.h"

namespace tarn::server {

// Clients that take their settings from the server are told to ask for either.
inline constexpr std::string_view kDelegationHeader = "X-Iceberg-Access-Delegation";
inline constexpr std::string_view kEitherDelegation = "vended-credentials,remote-signing";

// True if that header names this mechanism.
bool Asks(const Request& request, std::string_view mechanism);

// With no access to its files.
Response TableResponse(const catalog::ViewPtr& view,
                       catalog::Snapshots snapshots = catalog::Snapshots::kAll);

// Answers a load, from a worker thread if credentials must be minted. Never blocks.
void RespondToLoad(const RestCall& call, const catalog::ViewPtr& view,
                   catalog::Snapshots snapshots);

// These block.
Response LoadResponse(const RestCall& call, const catalog::ViewPtr& view,
                      catalog::Snapshots snapshots);
// Adds access to the answer of a request that created or staged `name`.
Response WithAccess(const RestCall& call, const catalog::RelationName& name,
                    const catalog::Footprint& footprint, Response response);

// The same for the answer to a repeat of any write, since a receipt holds no credentials.
Response WithAccessAgain(const Operation& operation, const RestCall& call, Response response);

}  // namespace tarn::server
