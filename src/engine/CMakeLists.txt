tarn_library(engine USES base schema storage table)
