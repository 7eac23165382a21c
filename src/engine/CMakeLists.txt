find_library(ADBC adbc_driver_manager REQUIRED)
tarn_library(engine USES base schema storage table publish files LIBRARIES ${ADBC} ${CMAKE_DL_LIBS})
