= a target has a grant before its owner does and loses it before the next
op protects drafts at=shop
shop stalls
A acquires drafts/17 -> waiting
shop returns
A has grant
A writes drafts/17 at=shop
shop stalls
A releases
B acquires drafts/17 -> waiting
scope is drafts/17 -> vacant
shop returns
B has grant
A writes drafts/17 at=shop -> stale_or_unknown_epoch
B writes drafts/17 at=shop

= one of three targets misses the hold
op protects drafts at=one
op protects drafts at=two
op protects drafts/17 at=three
A acquires drafts/17
three fails
op holds drafts/17
hold is -> partial three:unreachable
A writes drafts/17 at=one -> receiver_held
A writes drafts/17 at=three
B acquires drafts/17 wait=1m -> waiting
op activates drafts/17 B -> unavailable
C acquires drafts/18
op resumes drafts/17
B has grant -> waiting
three returns
hold is -> full
B has grant
A writes drafts/17 at=three -> stale_or_unknown_epoch
B writes drafts/17 at=three

= a target that can be read but not written is not ready, and makes one event
op protects drafts at=shop
A acquires drafts/17
log is -> target_changed protection_changed target_changed protection_changed granted
shop refuses writes
op holds drafts
log is -> held ended target_changed
time passes 1s
time passes 1s
shop is -> unreachable
log is -> none
shop refuses nothing
shop is -> ready
log is -> target_changed acknowledged

= a target that withholds a receipt says so once, and its other scopes open
op protects drafts at=shop
op approves x drafts/17 at=shop
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
A writes drafts/17 at=shop
log is -> target_changed protection_changed target_changed protection_changed approved claimed waiting activated granted
shop refuses receipts
A releases
log is -> released target_changed
time passes 1s
shop is -> unreachable
log is -> none
B acquires drafts/18 wait=1m
B writes drafts/18 at=shop
shop refuses nothing
action is x -> applied
shop is -> ready

= a hold that times out is partial and nothing opens
op protects drafts at=shop
A acquires drafts/17
shop stalls
op holds drafts
hold is -> partial shop:pending
op resumes drafts
B acquires drafts/17 -> waiting
time passes 3s
B has grant -> unavailable

= an acknowledgement outlasts an outage and a restart
op protects drafts at=shop
op holds drafts
shop fails
server restarts
hold is -> full

= a grant that cannot open everywhere is closed again and its hold returns
op protects drafts at=one
op protects drafts at=two
op holds drafts/17
A acquires drafts/17 wait=1m -> waiting
two stalls
op activates drafts/17 A
A has grant -> waiting
time passes 6s
A has grant -> unavailable
scope is drafts/17 -> held
two returns
op resumes drafts/17
A repeats
A writes drafts/17 at=two

= a grant is not repeated before every target has it
op protects drafts at=shop
shop stalls
A acquires drafts/17 -> waiting
server restarts
A repeats -> unavailable
shop returns
A repeats
A writes drafts/17 at=shop

= an install whose outcome is lost is made up for
op protects drafts at=shop
A acquires drafts/1
shop stalls
A releases
shop misses install
shop returns
B acquires drafts/2
A writes drafts/1 at=shop -> stale_or_unknown_epoch

= an obstacle keeps only its own scope partial and closed
op protects drafts at=shop
shop reports drafts/17
op holds drafts/18
hold is -> full
op holds drafts/17
hold is -> partial shop:obstructed
op resumes drafts/17
A acquires drafts/17 -> unavailable
B acquires drafts/19
shop reports nothing
A acquires drafts/17

= observe mode is never containment and blocks nobody
op protects drafts at=shop mode=observe
op holds drafts/17
hold is -> partial shop:observing
shop fails
op resumes drafts/17
A acquires drafts/17

= a live grant is at a target before its protection bites
A acquires drafts/17
op protects drafts at=shop interrupted=yes
A writes drafts/17 at=shop
op holds drafts
hold is -> partial shop:pending
op protects drafts at=shop
hold is -> full

= each table of an interrupted change keeps holds partial until it is done
op protects drafts,orders,stock at=shop interrupted=yes
server restarts
op holds stock
hold is -> partial shop:pending
op protects other at=shop -> unreconciled
op protects drafts at=shop
hold is -> partial shop:pending
op protects orders,stock at=shop
hold is -> full

= a hold on an executor waits for the targets too
op protects drafts at=shop
A acquires drafts/17
shop fails
op holds executor=A
hold is -> partial shop:unreachable
shop returns
hold is -> full
A writes drafts/17 at=shop -> stale_or_unknown_epoch

= a dead target is retired on an operator's word
op protects drafts at=shop
op retires shop -> invalid
shop fails
op holds drafts
A retires shop -> forbidden
op retires shop
hold is -> full
shop is -> retired
op resumes drafts
A acquires drafts/17

= a target sealed by hand waits for an admit
op protects drafts at=shop
A acquires drafts/17
shop closes
shop is -> sealed
A writes drafts/17 at=shop -> receiver_sealed
server restarts
A writes drafts/17 at=shop -> receiver_sealed
op admits shop
A writes drafts/17 at=shop

= a target that belongs to another installation acknowledges nothing
op protects drafts at=shop
A acquires drafts/17
shop defects
op holds drafts
hold is -> partial shop:obstructed
B acquires orders

= a target that hangs is shown so, and delays nobody if it only observes
op protects drafts at=watched mode=observe
op protects orders at=shop
watched hangs
A acquires drafts/17
watched is -> unreachable
shop hangs
shop is -> unreachable
B acquires orders/1 -> waiting
shop returns
B has grant
shop is -> ready

= a waiter is granted when its target returns, whatever obstructs another scope there
op protects x at=shop
op protects z at=shop
shop reports z
shop fails
A acquires x wait=1m -> waiting
shop returns
A has grant
B acquires x wait=1m -> waiting
shop fails
A releases
shop returns
B has grant

= the first record raises the format of the ledger
op protects drafts at=shop
format is -> 1
op protects stock at=shop record=yes
server restarts
format is -> 3

= so does the first login that is exempt when marked
op protects drafts at=shop marked=app
format is -> 3
