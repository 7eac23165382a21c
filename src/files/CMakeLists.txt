find_package(Arrow REQUIRED)
find_library(ICONV iconv REQUIRED)
tarn_library(files USES base schema LIBRARIES Arrow::arrow_shared ${ICONV})
