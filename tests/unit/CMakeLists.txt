foreach(name allocator key_table pe_list polling ring_format ring_consumer serve strided tcp_regions)
  ferry_unit_test(${name} ${name}.c)
endforeach()

ferry_unit_test(lock lock.c)
if(CMOCKA_FOUND)
  set_property(TEST unit.lock APPEND PROPERTY LABELS threads)
endif()
