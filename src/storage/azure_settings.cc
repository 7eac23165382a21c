#include <algorithm>

#include "base/environment.h"
#include "base/split.h"
#include "base/text.h"
#include "storage/azure.h"
#include "storage/key_options.h"

namespace tarn {
namespace {

void ReadConnectionString(std::string_view text, AzureSettings& settings) {
  const std::map<std::string_view, std::string*> fields = {
      {"accountname", &settings.account_name},
      {"accountkey", &settings.account_key},
      {"sharedaccesssignature", &settings.sas_token},
      {"blobendpoint", &settings.endpoint}};
  for (const std::string_view part : Split(text, ';')) {
    const std::string_view pair = Trim(part);
    const size_t equals = pair.find('=');
    const auto field = fields.find(AsciiLower(pair.substr(0, equals)));
    if (field != fields.end() && equals != pair.npos) *field->second = pair.substr(equals + 1);
  }
  // One that holds a token names its account only in its endpoint.
  const size_t host = settings.endpoint.find("://");
  const size_t service = settings.endpoint.find(".blob.");
  if (settings.account_name.empty() && host < service && service != std::string::npos) {
    settings.account_name = settings.endpoint.substr(host + 3, service - host - 3);
  }
  if (settings.account_key.empty() && settings.sas_token.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "the Azure connection string holds no secret")
        .WithHint("give it an AccountKey or a SharedAccessSignature");
  }
}

AzureSettings FromEnvironment() {
  AzureSettings settings;
  if (const auto text = FindVariable({"AZURE_STORAGE_CONNECTION_STRING"})) {
    ReadConnectionString(*text, settings);
    return settings;
  }
  // The second names are those of delta-rs and fsspec.
  const auto find = [](auto... names) { return FindVariable({names...}).value_or(""); };
  settings.account_name = find("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME");
  settings.account_key = find("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY");
  settings.sas_token = find("AZURE_STORAGE_SAS_TOKEN");
  settings.endpoint = find("AZURE_STORAGE_SERVICE_ENDPOINT");
  return settings;
}

AzureSettings FromOptions(const KeyOptions& options) {
  AzureSettings settings;
  std::string connection_string;
  ReadOptions("Azure", options,
              {{"account_name", &settings.account_name},
               {"account_key", &settings.account_key},
               {"sas_token", &settings.sas_token},
               {"connection_string", &connection_string},
               {"endpoint", &settings.endpoint},
               {"tenant_id", &settings.tenant_id},
               {"client_id", &settings.client_id},
               {"client_secret", &settings.client_secret}});
  RequireOption(options, "client_secret", "client_id");
  RequireOption(options, "client_secret", "tenant_id");
  RequireOption(options, "tenant_id", "client_secret");
  const auto given = [&](const char* name) { return options.count(name); };
  const size_t secrets = given("account_key") + given("sas_token") + given("connection_string");
  if (secrets + given("client_id") > 1) {
    throw Error(ErrorCode::kInvalidArgument, "the options hold more than one way to sign in")
        .WithHint("give one of client_id, account_key, sas_token and connection_string");
  }
  // Else the server's own identity would be shown to whoever answers there.
  if (secrets == 0) RequireOption(options, "endpoint", "client_secret");
  if (!connection_string.empty()) ReadConnectionString(connection_string, settings);
  return settings;
}

bool IsBase64(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  return text.size() % 4 == 0 && text.size() - digits.size() <= 2 &&
         std::ranges::all_of(digits,
                             [](uint8_t c) { return std::isalnum(c) || c == '+' || c == '/'; });
}

}  // namespace

AzureSettings ParseAzureOptions(const KeyOptions& options) {
  AzureSettings settings = options.empty() ? FromEnvironment() : FromOptions(options);
  if (settings.sas_token.starts_with('?')) settings.sas_token.erase(0, 1);
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  const bool for_one_account =
      !(settings.account_key.empty() && settings.sas_token.empty() && settings.endpoint.empty());
  if (for_one_account && settings.account_name.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "an Azure key, token or endpoint names no account")
        .WithHint(options.empty() ? "set AZURE_STORAGE_ACCOUNT" : "add the option account_name");
  }
  // To the Azure CLI, an account alone is only a default.
  if (!for_one_account && options.empty()) settings.account_name.clear();
  if (!IsBase64(settings.account_key)) {
    throw Error(ErrorCode::kInvalidArgument, "the Azure account key is not in Base64")
        .WithHint("copy it whole from the storage account's access keys");
  }
  return settings;
}

}  // namespace tarn
