find_package(Parquet REQUIRED)
find_library(AWS_CORE aws-cpp-sdk-core REQUIRED)
find_library(AWS_CRT aws-crt-cpp REQUIRED)
find_library(AWS_S3 aws-cpp-sdk-s3 REQUIRED)
find_library(AWS_STS aws-cpp-sdk-sts REQUIRED)
find_library(AWS_ROLES aws-cpp-sdk-identity-management REQUIRED)
# Arrow loads all of these already, so they add no library to the program's start.
foreach(name azure-core azure-identity azure-storage-blobs azure-storage-common
    azure-storage-files-datalake google_cloud_cpp_common google_cloud_cpp_rest_internal
    google_cloud_cpp_storage)
  find_library(${name}_library ${name} REQUIRED)
  list(APPEND clouds ${${name}_library})
endforeach()
# Their time goes to the network, and optimising the SDKs' templates is slow.
set_source_files_properties(azure_client.cc azure_keys.cc azure_store.cc google_keys.cc
  google_store.cc PROPERTIES COMPILE_OPTIONS -O1)
tarn_library(storage USES base LIBRARIES Parquet::parquet_shared ${AWS_S3} ${AWS_STS} ${AWS_ROLES}
             ${AWS_CORE} ${AWS_CRT} ${clouds})
