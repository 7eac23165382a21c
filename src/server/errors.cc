#include "server/errors.h"

#include "base/json_writer.h"

namespace tarn::server {
namespace {

std::string_view TypeOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kUnsupported:
    case ErrorCode::kCorrupt:
    case ErrorCode::kLimitExceeded:
      return "BadRequestException";
    case ErrorCode::kNotFound:
      return "NotFoundException";
    case ErrorCode::kAlreadyExists:
      return "AlreadyExistsException";
    case ErrorCode::kConflict:
      return "CommitFailedException";
    case ErrorCode::kUnauthenticated:
      return "NotAuthorizedException";
    case ErrorCode::kForbidden:
      return "ForbiddenException";
    case ErrorCode::kOutcomeUnknown:
      return "CommitStateUnknownException";
    case ErrorCode::kUnavailable:
      return "ServiceUnavailableException";
    case ErrorCode::kStorage:
    case ErrorCode::kInternal:
      break;
  }
  return "ServiceFailureException";
}

std::string_view TypeOf(catalog::NameError::Cause cause) {
  using enum catalog::NameError::Cause;
  switch (cause) {
    case kNoNamespace:
      return "NoSuchNamespaceException";
    case kNoTable:
      return "NoSuchTableException";
    case kNoView:
      return "NoSuchViewException";
    case kNamespaceNotEmpty:
      break;
  }
  return "NamespaceNotEmptyException";
}

}  // namespace

Response ErrorResponse(int status, std::string_view type, std::string_view message) {
  JsonWriter out;
  out.BeginObject().Key("error").BeginObject();
  out.Member("message", message).Member("type", type).Member("code", status);
  Response response = JsonResponse(out.EndObject().EndObject().Take());
  response.status = status;
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "5");
  return response;
}

Response ErrorResponse(const Error& error) {
  return ErrorResponse(StatusOf(error.code()).http, TypeOf(error.code()), error.what());
}

Response ErrorResponse(const catalog::NameError& error) {
  return ErrorResponse(StatusOf(error.code()).http, TypeOf(error.cause()), error.what());
}

}  // namespace tarn::server
