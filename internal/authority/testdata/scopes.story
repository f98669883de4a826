= one grant covers several scopes and nothing between them
op protects stock at=shop
format is -> 1
A acquires orders/7 stock/9
format is -> 2
server restarts
A writes orders/7
A writes stock/9 at=shop
A writes orders/8 -> out_of_scope
A writes stock/8 at=shop -> out_of_scope
B acquires stock -> scope_busy
B acquires orders/8 stock/9 -> scope_busy
B acquires stock/8
scope is stock/9 -> open to A
A renews
A releases
A writes stock/9 at=shop -> stale_or_unknown_epoch
C acquires stock/9

= a request owns nothing while it waits, and has one place under every scope
A acquires x
B acquires x y wait=1m -> waiting
scope is y -> vacant
C acquires y wait=1m -> waiting
A releases
B has grant
C has grant -> waiting
B releases
C has grant

= opposite orders do not deadlock
C acquires x y
A acquires x y wait=1m -> waiting
B acquires y x wait=1m -> waiting
C releases
A has grant
B has grant -> waiting
A releases
B has grant

= an owner passes the request that waits for it under another scope
A acquires x
B acquires x y wait=1m -> waiting
A2 acquires y

= a request that waits for a person under one scope lets others have the rest
A acquires x
A begins order -> open
B acquires x y wait=1m -> waiting
C acquires y wait=1m -> waiting
A releases
C has grant
C releases
op resolves order failed
B has grant

= a hold on any scope ends the whole grant and answers for all of it
op protects stock at=shop
A acquires orders/7 stock/9
A begins charge on=stock/9 -> open
shop stalls
op holds orders
hold is -> partial shop:pending charge:unknown
A writes stock/9 -> stale_or_unknown_epoch
shop returns
hold is -> full charge:unknown
A writes stock/9 at=shop -> stale_or_unknown_epoch
op resolves charge failed
A acquires stock/9 after=A -> epoch_moved
B acquires stock/9 orders/8 -> scope_busy
B acquires stock/9

= a grant opens only when every target in every scope has it
op protects stock at=shop
shop stalls
A acquires orders/7 stock/9 -> waiting
shop returns
A has grant
shop fails
A releases
B acquires orders/7 stock/9 -> unavailable
B acquires orders/7

= the strictest policy applies, and an activation lifts no hold
op sets money approval=yes
op sets stock takeover=review
A acquires orders/7 money/1 -> forbidden
B acquires orders/7
op holds drafts
A acquires drafts orders/7 stock/9 wait=1m -> waiting
op activates drafts A -> scope_busy
op resumes drafts
A has grant -> waiting
op creates local roles=operator scope=stock
local activates stock/9 A -> forbidden
op activates stock/9 A
A writes orders/7
B writes orders/7 -> stale_or_unknown_epoch

= after_epoch and attempts count every scope
A acquires x y job=j attempt=2
A2 acquires z y job=j attempt=1 -> stale_or_unknown_epoch
A releases
A2 acquires z y job=j attempt=1 -> stale_or_unknown_epoch
B acquires y
B releases
A acquires x y after=A -> epoch_moved
A acquires x z after=A

= a worker's prefixes must cover every scope
op creates D roles=worker scope=orders
D acquires orders/7 stock/9 -> forbidden
D acquires orders/7 orders/8

= a repeat must ask for the same scopes
A acquires x y
A repeats
A repeats z -> key_reused

= a fence that is not upgraded takes grants with one scope
op protects stock at=shop
shop lags
A acquires orders/7 stock/9 -> invalid
A acquires orders/7 orders/8
B acquires stock/9
B writes stock/9 at=shop

= a retry ignores its own earlier attempts
A acquires x
A releases
A1 acquires x after=A job=j attempt=1 retry=yes ttl=1s
retried is A1 -> nothing
time passes 1s
server restarts
A2 acquires x after=A job=j attempt=2 -> epoch_moved
A2 acquires x after=A job=j attempt=1 retry=yes -> epoch_moved
A2 acquires x after=A job=other attempt=2 retry=yes -> epoch_moved
A2 acquires x y after=A job=j attempt=2 retry=yes -> epoch_moved
B acquires x after=A job=j attempt=2 retry=yes -> epoch_moved
A2 acquires x after=A job=j attempt=2 retry=yes
retried is A2 -> A1
A3 acquires x after=A job=j attempt=3 retry=yes
retried is A3 -> A2
A2 writes x -> stale_or_unknown_epoch
A3 writes x

= a retry still sees any other owner, and any hold
A acquires x y
A releases
A1 acquires x y after=A job=j attempt=1
A1 releases
A2 acquires y x after=A job=j attempt=2 retry=yes
A2 releases
B acquires y/1
B releases
A3 acquires x y after=A job=j attempt=3 retry=yes -> epoch_moved
C acquires z
C releases
C1 acquires z after=C job=j attempt=1
op holds executor=C
op resumes executor=C
C2 acquires z after=C job=j attempt=2 retry=yes -> epoch_moved

= a retry of an attempt that began from another epoch is refused
A acquires x
A releases
B acquires x
B releases
A1 acquires x after=B job=j attempt=1
A1 releases
A2 acquires x after=A job=j attempt=2 retry=yes -> epoch_moved

= an attempt that was never handed out is not the one retried
op protects x at=shop
A acquires x
A releases
A1 acquires x after=A job=j attempt=1
A1 releases
shop stalls
A2 acquires x after=A job=j attempt=2 retry=yes -> waiting
time passes 6s
shop returns
A2 repeats
retried is A2 -> A1

= a hold that returns after a failed activation still answers for the other scopes
op protects y at=shop
A acquires x y ttl=1h
shop stalls
op holds x
B acquires x wait=1m -> waiting
witness stalls
op activates x B
time passes 7s
witness returns
A writes y at=shop
op holds x
hold is -> partial shop:pending
shop returns
hold is -> full

= an owner passes those who wait behind the request that waits for it
A acquires x/1
B acquires x y wait=1m -> waiting
C acquires y z wait=1m -> waiting
A2 acquires z wait=1m

= an attempt that an unknown effect refuses ends nothing
B acquires y
B begins call -> open
B releases
A acquires x job=j attempt=1
A2 acquires x y job=j attempt=2 -> unreconciled
A writes x
