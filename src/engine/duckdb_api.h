// The part of DuckDB's stable C API that a table function needs. Its header is not packaged, and
// only a worker loads the library, so each function is found by name.
#pragma once
#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "base/error.h"

namespace tarn::engine {

class DuckDbApi {
  class Symbol {
   public:
    Symbol(void* library, const std::string& name)
        : address_(dlsym(library, ("duckdb_" + name).c_str())) {
      if (address_ == nullptr) throw Error(ErrorCode::kInternal, "DuckDB has no {}", name);
    }
    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address_);
    }

   private:
    void* address_;
  };

  Symbol Find(const std::string& name) const { return {library_, name}; }

  void* const library_;

 public:
  using Handle = void*;
  using Index = uint64_t;
  using Callback = void (*)(Handle);

  // Of duckdb_type.
  enum TypeId : int {
    kBoolean = 1,
    kInteger = 4,
    kBigint = 5,
    kFloat = 10,
    kDouble = 11,
    kTimestamp = 12,
    kDate = 13,
    kVarchar = 17,
    kTimestampTz = 31,
  };
  static constexpr int kReadFlag = 1;

  // A duckdb_string_t that holds its own text, with zeros after it.
  struct ShortString {
    uint32_t size;
    char text[12];
  };

  explicit DuckDbApi(const std::string& path) : library_(dlopen(path.c_str(), RTLD_NOW)) {}

  void (*free)(void*) = Find("free");
  char* (*get_varchar)(Handle) = Find("get_varchar");
  void (*destroy_value)(Handle*) = Find("destroy_value");

  Handle (*create_logical_type)(TypeId) = Find("create_logical_type");
  Handle (*create_decimal_type)(uint8_t, uint8_t) = Find("create_decimal_type");
  Handle (*create_list_type)(Handle) = Find("create_list_type");
  Handle (*create_map_type)(Handle, Handle) = Find("create_map_type");
  Handle (*create_struct_type)(Handle*, const char**, Index) = Find("create_struct_type");
  void (*destroy_logical_type)(Handle*) = Find("destroy_logical_type");

  Handle (*create_table_function)() = Find("create_table_function");
  void (*destroy_table_function)(Handle*) = Find("destroy_table_function");
  void (*set_name)(Handle, const char*) = Find("table_function_set_name");
  void (*add_parameter)(Handle, Handle) = Find("table_function_add_parameter");
  void (*set_bind)(Handle, Callback) = Find("table_function_set_bind");
  void (*set_init)(Handle, Callback) = Find("table_function_set_init");
  void (*set_local_init)(Handle, Callback) = Find("table_function_set_local_init");
  void (*set_function)(Handle, void (*)(Handle, Handle)) = Find("table_function_set_function");
  void (*set_pushdown)(Handle, bool) = Find("table_function_supports_projection_pushdown");
  int (*register_table_function)(Handle, Handle) = Find("register_table_function");

  Handle (*bind_get_parameter)(Handle, Index) = Find("bind_get_parameter");
  void (*bind_add_result_column)(Handle, const char*, Handle) = Find("bind_add_result_column");
  void (*bind_set_bind_data)(Handle, void*, Callback) = Find("bind_set_bind_data");
  void (*bind_set_cardinality)(Handle, Index, bool) = Find("bind_set_cardinality");
  void (*bind_set_error)(Handle, const char*) = Find("bind_set_error");
  void* (*init_get_bind_data)(Handle) = Find("init_get_bind_data");
  void (*init_set_init_data)(Handle, void*, Callback) = Find("init_set_init_data");
  void (*init_set_max_threads)(Handle, Index) = Find("init_set_max_threads");
  Index (*init_get_column_count)(Handle) = Find("init_get_column_count");
  Index (*init_get_column_index)(Handle, Index) = Find("init_get_column_index");
  void* (*function_get_bind_data)(Handle) = Find("function_get_bind_data");
  void* (*function_get_init_data)(Handle) = Find("function_get_init_data");
  void* (*function_get_local_init_data)(Handle) = Find("function_get_local_init_data");
  void (*function_set_error)(Handle, const char*) = Find("function_set_error");

  Index (*vector_size)() = Find("vector_size");
  Handle (*data_chunk_get_vector)(Handle, Index) = Find("data_chunk_get_vector");
  void (*data_chunk_set_size)(Handle, Index) = Find("data_chunk_set_size");
  void* (*vector_get_data)(Handle) = Find("vector_get_data");
  void (*vector_ensure_validity_writable)(Handle) = Find("vector_ensure_validity_writable");
  uint64_t* (*vector_get_validity)(Handle) = Find("vector_get_validity");
  // It does not check that the text is UTF-8.
  void (*assign_string)(Handle, Index, const char*,
                        Index) = Find("unsafe_vector_assign_string_element_len");
  Handle (*struct_vector_get_child)(Handle, Index) = Find("struct_vector_get_child");
  Handle (*list_vector_get_child)(Handle) = Find("list_vector_get_child");
  int (*list_vector_reserve)(Handle, Index) = Find("list_vector_reserve");
  int (*list_vector_set_size)(Handle, Index) = Find("list_vector_set_size");

  void (*get_client_context)(Handle, Handle*) = Find("connection_get_client_context");
  void (*destroy_client_context)(Handle*) = Find("destroy_client_context");
  Handle (*get_file_system)(Handle) = Find("client_context_get_file_system");
  void (*destroy_file_system)(Handle*) = Find("destroy_file_system");
  Handle (*create_open_options)() = Find("create_file_open_options");
  int (*set_open_flag)(Handle, int, bool) = Find("file_open_options_set_flag");
  void (*destroy_open_options)(Handle*) = Find("destroy_file_open_options");
  int (*file_system_open)(Handle, const char*, Handle, Handle*) = Find("file_system_open");
  Handle (*file_system_error_data)(Handle) = Find("file_system_error_data");
  int64_t (*file_handle_read)(Handle, void*, int64_t) = Find("file_handle_read");
  Handle (*file_handle_error_data)(Handle) = Find("file_handle_error_data");
  void (*destroy_file_handle)(Handle*) = Find("destroy_file_handle");
  const char* (*error_data_message)(Handle) = Find("error_data_message");
  void (*destroy_error_data)(Handle*) = Find("destroy_error_data");
};

}  // namespace tarn::engine
