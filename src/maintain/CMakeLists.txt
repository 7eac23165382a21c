tarn_library(maintain USES base schema storage table engine)
