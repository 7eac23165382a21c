// What `sync` and `check` have in common: their options, and how they describe a publication.
#pragma once
#include <vector>

#include "base/json_writer.h"
#include "cli/verb.h"
#include "publish/publisher.h"

namespace tarn::cli {

// `first`, followed by the options that decide how a table is published.
std::vector<Option> WithPublishingOptions(std::vector<Option> first);

publish::Options PublishingOptions(const Arguments& arguments);

// Adds the publication's versions, counts and warnings to the object that is open.
void WriteMembers(const publish::Publication& publication, JsonWriter& json);

}  // namespace tarn::cli
