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

std::string_view UnityCodeOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kLimitExceeded:
      return "INVALID_ARGUMENT";
    case ErrorCode::kUnsupported:
    case ErrorCode::kCorrupt:
      return "FAILED_PRECONDITION";
    case ErrorCode::kNotFound:
      return "NOT_FOUND";
    case ErrorCode::kAlreadyExists:
      return "ALREADY_EXISTS";
    case ErrorCode::kConflict:
      return "ABORTED";
    case ErrorCode::kUnauthenticated:
      return "UNAUTHENTICATED";
    case ErrorCode::kForbidden:
      return "PERMISSION_DENIED";
    case ErrorCode::kUnavailable:
      return "TEMPORARILY_UNAVAILABLE";
    case ErrorCode::kOutcomeUnknown:
    case ErrorCode::kStorage:
    case ErrorCode::kInternal:
      break;
  }
  return "INTERNAL";
}

std::string_view UnityCodeOf(catalog::NameError::Cause cause) {
  using enum catalog::NameError::Cause;
  if (cause == kNamespaceNotEmpty) return "FAILED_PRECONDITION";
  return cause == kNoNamespace ? "SCHEMA_NOT_FOUND" : "TABLE_NOT_FOUND";
}

Response Failed(int status, std::string json) {
  Response response = JsonResponse(std::move(json));
  response.status = status;
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "5");
  return response;
}

}  // namespace

Response ErrorResponse(int status, std::string_view type, std::string_view message) {
  JsonWriter out;
  out.BeginObject().Key("error").BeginObject();
  out.Member("message", message).Member("type", type).Member("code", status);
  return Failed(status, out.EndObject().EndObject().Take());
}

Response ErrorResponse(const Error& error) {
  return ErrorResponse(StatusOf(error.code()).http, TypeOf(error.code()), error.what());
}

Response ErrorResponse(const catalog::NameError& error) {
  return ErrorResponse(StatusOf(error.code()).http, TypeOf(error.cause()), error.what());
}

Response UnityErrorResponse(int status, std::string_view code, std::string_view message) {
  JsonWriter out;
  out.BeginObject().Member("error_code", code).Member("message", message);
  return Failed(status, out.Key("details").Raw("[]").EndObject().Take());
}

Response UnityErrorResponse(const Error& error) {
  return UnityErrorResponse(StatusOf(error.code()).http, UnityCodeOf(error.code()), error.what());
}

Response UnityErrorResponse(const catalog::NameError& error) {
  return UnityErrorResponse(StatusOf(error.code()).http, UnityCodeOf(error.cause()), error.what());
}

}  // namespace tarn::server
