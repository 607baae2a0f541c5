target_sources(ferry_objects PRIVATE rdma/locality.c verbs/absent.c ofi/absent.c)
