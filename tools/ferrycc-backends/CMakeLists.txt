configure_file(backends.sh "${FERRY_LIB_DIR}/ferry/ferrycc-backends.sh" COPYONLY)
install(FILES backends.sh DESTINATION lib/ferry RENAME ferrycc-backends.sh)
