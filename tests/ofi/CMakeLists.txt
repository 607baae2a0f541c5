if(FERRY_WITH_OFI)
  pkg_get_variable(fabric_folder libfabric libdir)
  stand_in(efa_like fabric efa_like.c)
  target_compile_definitions(efa_like PRIVATE "REAL_LIBFABRIC=\"${fabric_folder}/libfabric.so.1\"")
  target_include_directories(efa_like SYSTEM PRIVATE ${OFI_INCLUDE_DIRS})
  target_link_libraries(efa_like PRIVATE ${CMAKE_DL_LIBS})
  ferry_job_test(net.ofi_unordered NODES 2 COMMAND $<TARGET_FILE:net_conformance> all
    ENV FERRYRUN_LAUNCHER=none "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:efa_like>" SHMEM_DEBUG=1
        FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo
    PRINTS "active messages wait for writes at the target")
endif()
