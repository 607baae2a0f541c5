target_sources(ferry_objects PRIVATE)
