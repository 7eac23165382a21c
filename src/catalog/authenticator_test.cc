#include "catalog/authenticator.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <future>

#include "catalog/test_catalog.h"

namespace tarn::catalog {
namespace {

using enum PrincipalKind;

class AuthenticatorTest : public CatalogTest {
 protected:
  AuthenticatorTest() {
    Start();
    const NewSecret secret = principals().Create(caller_, engine_, [](PrincipalRow&) {});
    client_ = {.id = secret.principal_id, .secret = secret.text};
  }

  Principals& principals() { return catalog_->principals(); }
  Authenticator& door() { return catalog_->authenticator(); }
  std::string Who(std::string_view token) { return door().Authenticate(token)->name; }
  std::string Add(SecretKind kind, int64_t lifetime_ms) {
    return principals().AddSecret(caller_, kind, engine_, {.lifetime_ms = lifetime_ms}).text;
  }
  IssuedToken Exchange(std::string_view token, const ClientCredentials& client = {}) {
    return door().Exchange(token, client, {}).value_or(IssuedToken{});
  }

  const PrincipalName engine_{kServicePrincipal, "engine"};
  Caller caller_;
  ClientCredentials client_;
};

TEST_F(AuthenticatorTest, APersonalTokenExpiresAndNoExchangeOutlivesIt) {
  const std::string token = Add(SecretKind::kToken, 10 * kMinuteMs);
  EXPECT_EQ(Who(token), "engine");
  EXPECT_EQ(Exchange(token).token, token);
  EXPECT_LE(Exchange(token).lifetime_ms, 10 * kMinuteMs);
  clock_.Skip(10 * kMinuteMs);
  EXPECT_FAILS(kUnauthenticated, "has expired", Who(token));
  EXPECT_FAILS(kUnauthenticated, "has expired", Exchange(token));
  EXPECT_FAILS(
      kInvalidArgument, "has expired",
      principals().AlterSecret(caller_, SecretKind::kToken, token, {.lifetime_ms = kDayMs}));
}

TEST_F(AuthenticatorTest, AnAccessTokenRenewsItselfForADayAndThenNeedsItsSecret) {
  std::string token = door().SignIn(client_, {}).token;
  for (int renewals = 0; renewals < 28; ++renewals) {
    clock_.Skip(50 * kMinuteMs);
    token = Exchange(token).token;
  }
  clock_.Skip(50 * kMinuteMs);
  EXPECT_EQ(Who(token), "engine");
  EXPECT_FAILS(kUnauthenticated, "renewed for a day", Exchange(token));
  clock_.Skip(kHourMs);
  EXPECT_FAILS(kUnauthenticated, "has expired", Exchange(token));
  EXPECT_EQ(Who(Exchange(Exchange(token, client_).token).token), "engine");
}

TEST_F(AuthenticatorTest, AClientCannotExchangeAnothersTokenForItsOwn) {
  const NewSecret other =
      principals().Create(caller_, {kServicePrincipal, "other"}, [](PrincipalRow&) {});
  const std::string token = door().SignIn({.secret = other.text}, {}).token;
  EXPECT_FAILS(kUnauthenticated, "not issued for this client", Exchange(token, client_));
  EXPECT_FAILS(kUnauthenticated, "not valid", Exchange(token, {.id = client_.id}));
}

TEST_F(AuthenticatorTest, AnAccessTokenEndsWithItsSecretWhichThenFreesItsPlace) {
  const std::string secret = Add(SecretKind::kClientSecret, kDayMs);
  const std::string token = door().SignIn({.secret = secret}, {}).token;
  principals().AlterSecret(caller_, SecretKind::kClientSecret, secret, {.lifetime_ms = kMinuteMs});
  EXPECT_LE(door().SignIn({.secret = secret}, {}).lifetime_ms, kMinuteMs);
  EXPECT_FAILS(kLimitExceeded, "2 secrets already", Add(SecretKind::kClientSecret, kDayMs));
  clock_.Skip(kMinuteMs);
  EXPECT_FAILS(kUnauthenticated, "has expired", Who(token));
  Add(SecretKind::kClientSecret, kDayMs);
  EXPECT_EQ(principals().directory().SecretsOf(client_.id, SecretKind::kClientSecret).size(), 2);
}

TEST_F(AuthenticatorTest, EveryCharacterOfATokenCounts) {
  for (const std::string& token :
       {Add(SecretKind::kToken, kDayMs), door().SignIn(client_, {}).token}) {
    for (size_t i = 0; i < token.size(); ++i) {
      std::string changed = token;
      changed[i] = changed[i] == 'f' ? 'e' : 'f';
      EXPECT_FAILS(kUnauthenticated, "", Who(changed)) << i;
      EXPECT_FAILS(kUnauthenticated, "", Who(token.substr(0, i))) << i;
    }
  }
}

// Against a matrix of who is in what, closed by Warshall's algorithm.
RC_GTEST_PROP(Directory, ResolvesEveryGroupAboveAPrincipal,
              (const std::vector<std::pair<uint8_t, uint8_t>>& toggles)) {
  constexpr int kCount = 6;
  Directory directory;
  const auto row = [](int i) {
    return PrincipalRow{.id = std::to_string(i), .name = std::to_string(i)};
  };
  DirectoryChange all{.saved = {{.id = std::string(kAllUsersId), .name = "all"}}};
  for (int i = 0; i < kCount; ++i) all.saved.push_back(row(i));
  directory.Replace(nullptr, all);
  std::array<std::array<bool, kCount>, kCount> direct{};
  for (const auto& [a, b] : toggles) {
    const int member = a % kCount;
    bool& joined = direct.at(member).at(b % kCount);
    joined = !joined;
    DirectoryChange own{.saved = {row(member)}};
    for (int group = 0; group < kCount; ++group) {
      if (direct.at(member).at(group)) own.joined.push_back({row(group).id, row(member).id});
    }
    const std::set<std::string> ids = {row(member).id};
    directory.Replace(&ids, own);
    auto in = direct;
    for (int via = 0; via < kCount; ++via) {
      for (auto& groups : in) {
        for (int group = 0; group < kCount; ++group)
          groups.at(group) |= groups.at(via) && in.at(via).at(group);
      }
    }
    std::multiset<std::string> want = {std::string(kAllUsersId)};
    for (int group = 0; group < kCount; ++group) {
      if (group == 0 || in[0].at(group)) want.insert(std::to_string(group));
    }
    const PrincipalPtr got = directory.Resolve("0");
    RC_ASSERT(std::multiset(got->ids.begin(), got->ids.end()) == want);
  }
}

TEST(Vault, OpensOnlyWhatItsKeySealed) {
  const TempFolder folder;
  const Vault vault(folder.path() + "/a");
  for (const std::string& text : {std::string(), std::string("key\0value", 9)}) {
    const std::string sealed = vault.Seal(text);
    EXPECT_EQ(Vault(folder.path() + "/a").Open(sealed), text);
    EXPECT_NE(vault.Seal(text), sealed);
    EXPECT_THAT(sealed, testing::Not(testing::HasSubstr("value")));
    EXPECT_FAILS(kCorrupt, "encryption.key", Vault(folder.path() + "/b").Open(sealed));
    for (size_t i = 0; i < sealed.size(); ++i) {
      std::string changed = sealed;
      changed[i] = static_cast<char>(~changed[i]);
      EXPECT_FAILS(kCorrupt, "", vault.Open(changed));
      EXPECT_FAILS(kCorrupt, "", vault.Open(sealed.substr(0, i)));
    }
  }
}

TEST(OidcProvider, KeepsItsKeysThroughAnOutageButNotForEver) {
  static std::atomic<int> fetches;
  static std::atomic<bool> down;
  fetches = 0;
  down = false;
  SkippingClock clock;
  const OidcSpec spec;
  OidcProvider provider(spec, clock, [](const OidcSpec&) {
    ++fetches;
    if (down) throw Error(ErrorCode::kUnavailable, "down");
    // Any odd number of 2048 bits will do as a key that signs nothing.
    return fmt::format(R"({{"keys":[{{"kty":"RSA","e":"AQAB","n":"{}w"}}]}})",
                       std::string(341, '_'));
  });
  const auto keys_after = [&](int64_t ms) {
    clock.Skip(ms);
    provider.Keys();
    const auto done = std::make_shared<std::promise<void>>();
    provider.AfterFetch([done] { done->set_value(); });
    done->get_future().wait();
    return provider.Keys();
  };
  const KeySetPtr first = keys_after(0);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(keys_after(kMinuteMs), first);
  const KeySetPtr second = keys_after(kKeyRefreshMs);
  EXPECT_NE(second, first);
  down = true;
  EXPECT_EQ(keys_after(kKeyLifetimeMs / 2), second);
  EXPECT_FALSE(provider.SeekNewerKeys(second));
  EXPECT_EQ(keys_after(kKeyLifetimeMs / 2), nullptr);
  down = false;
  EXPECT_NE(keys_after(kKeyFetchPauseMs), nullptr);
  EXPECT_EQ(fetches, 5);
}

}  // namespace
}  // namespace tarn::catalog
