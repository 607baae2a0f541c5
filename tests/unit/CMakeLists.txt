foreach(name allocator key_table ring_format ring_consumer serve)
  ferry_unit_test(${name} ${name}.c)
endforeach()
