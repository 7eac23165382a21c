find_package(Parquet REQUIRED)
find_library(AWS_CORE aws-cpp-sdk-core REQUIRED)
find_library(AWS_CRT aws-crt-cpp REQUIRED)
find_library(AWS_S3 aws-cpp-sdk-s3 REQUIRED)
find_library(AWS_STS aws-cpp-sdk-sts REQUIRED)
find_library(AWS_ROLES aws-cpp-sdk-identity-management REQUIRED)
tarn_library(storage USES base LIBRARIES Parquet::parquet_shared ${AWS_S3} ${AWS_STS} ${AWS_ROLES}
             ${AWS_CORE} ${AWS_CRT})
