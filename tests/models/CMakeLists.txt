# SPIN models of the protocols. Their memory is sequentially consistent, except where a model says
# that stores or packets may be reordered.

# model(NAME [FAULT ERROR]...): the model holds, and the checker catches each of its faults.
function(model name)
  set(check "${CMAKE_CURRENT_SOURCE_DIR}/check" "${CMAKE_CURRENT_SOURCE_DIR}/${name}.pml")
  add_test(NAME model.${name} COMMAND ${check})
  _ferry_test_properties(model.${name} "" slow "")
  while(ARGN)
    list(POP_FRONT ARGN fault error)
    string(TOLOWER model.${name}.${fault} test)
    add_test(NAME ${test} COMMAND ${check} ${fault} "${error}")
    _ferry_test_properties(${test} "" slow "")
  endwhile()
endfunction()

set(wrong "assertion violated")
set(hangs "invalid end state")
model(ring TAG_IN_ONE_WORD ${wrong} NO_RETAG ${wrong} FREE_BEFORE_RELEASE ${hangs})
model(quiet_kernel BARE_COUNT ${wrong} LAST_RING_ONLY ${wrong})
model(quiet_host CHECKPOINT_OF_NOW ${wrong} IDLE_ONCE_SENT ${wrong})
model(signal SIGNAL_NOT_HELD ${wrong} FENCE_HOLDS_ONE_KIND ${wrong} STORE_DOES_NOT_WAIT ${wrong})
model(rails WRITES_IN_ORDER ${wrong} READ_BEHIND_WRITE ${wrong} NO_READ_BACK ${wrong}
  AM_DOES_NOT_WAIT ${wrong} AM_WAITS_FOR_RAILS_ONLY ${wrong} RELAXED_WITHOUT_PROOF ${wrong}
  PROOF_OUTLIVES_BURST ${wrong} NOTHING_ASSUMED ${wrong})
model(challenge OLD_INITIATOR_NONCE ${wrong} OLD_ACCEPTOR_NONCE ${wrong}
  SAME_TAG_BOTH_WAYS ${wrong} ANY_ACCEPTOR ${wrong} NO_PURPOSE_IN_TAG ${wrong})
model(connect BOTH_WIN ${hangs} NEITHER_WINS ${wrong})
model(barrier SIGNAL_BY_STORE ${hangs} ROUNDS_FOR_POWER_OF_TWO ${wrong})
model(counter ONE_WORD ${hangs} RESET_NOT_NOTICED ${hangs})
model(kernel_barrier WAIT_FOR_EQUAL ${hangs} FLAGS_NOT_ZEROED ${wrong} NO_FAN_IN ${wrong}
  NO_FENCE_FOR_PEERS ${wrong} NO_FENCE_FOR_PROXY ${wrong} NO_FLUSH_IN_CLIQUE ${wrong}
  FLUSH_OF_SELF_ONLY ${wrong} IN_FLIGHT_COUNTS_AS_FLUSHED ${wrong})
model(sleep NO_HAND_BACK ${hangs} NO_SECOND_LOOK ${hangs} SLEEP_WITHOUT_LOOK ${hangs})
model(node_queue SLEEP_WITHOUT_LOOK ${hangs} SENDER_NOT_WOKEN ${hangs} NO_SECOND_LOOK ${hangs}
  KEEPS_ANNOUNCED_QUEUE ${wrong})
model(task_wakeup NO_SECOND_LOOK ${hangs} SECOND_LOOK_MAY_SKIP ${hangs}
  RING_WITHOUT_EVENTFD ${hangs})
