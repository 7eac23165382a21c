tarn_library(derived USES base avro schema storage delta iceberg table engine catalog query)
