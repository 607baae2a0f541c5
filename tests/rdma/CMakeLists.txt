ferry_unit_test(rdma_disorder disorder.c wire.c)
if(FERRY_WITH_VERBS)
  ferry_unit_test(rdma_choice choice.c)
endif()
