= a paused worker is rejected before and after its successor writes
A acquires drafts/17 ttl=2s
A writes drafts/17
B acquires drafts/17 wait=1m -> waiting
time passes 2s
B has grant
A writes drafts/17 -> stale_or_unknown_epoch
B writes drafts/17
A writes drafts/17 -> stale_or_unknown_epoch
A renews -> stale_or_unknown_epoch
log is -> granted written expired granted stale_or_unknown_epoch written stale_or_unknown_epoch stale_or_unknown_epoch

= an ended grant is rejected though nobody follows
A acquires drafts/17 ttl=2s
time passes 1999ms
A writes drafts/17
time passes 1ms
A writes drafts/17 -> stale_or_unknown_epoch
scope is drafts/17 -> vacant

= knowing an epoch or a grant gives nothing
A acquires drafts/17
A releases
B acquires drafts/17
A writes drafts/17 with=epoch-of-B -> inactive_grant
A writes drafts/17 with=future -> stale_or_unknown_epoch
A writes drafts/17 with=B -> executor_mismatch
A renews with=B -> executor_mismatch
A releases with=B -> executor_mismatch
A writes drafts/17 with=nothing -> grant_required
ledger is -> serving
B writes drafts/17

= a grant covers what lies beneath it and nothing beside
A acquires drafts/1
A writes drafts/1/lines/3
A writes drafts/17 -> out_of_scope
A writes drafts -> out_of_scope
B acquires drafts -> scope_busy
B acquires drafts/1/lines -> scope_busy
B acquires / -> scope_busy
B acquires drafts/17
C acquires drafts/1-a

= a renewal whose reply is lost is repeated under the same epoch
A acquires drafts/17 ttl=2s
time passes 1500ms
A renews
A renews
time passes 1500ms
A writes drafts/17
log is -> granted written

= an acquire whose reply is lost returns the same grant and never another
A acquires drafts/17
A repeats
epoch is A earlier-A -> equal
A repeats drafts/18 -> key_reused
server restarts
A repeats
epoch is A earlier-A -> equal
A writes drafts/17
A releases
A releases
A repeats -> stale_or_unknown_epoch
server restarts
A repeats -> stale_or_unknown_epoch

= an old deadline does not touch the next owner
A acquires drafts/17 ttl=2s
time passes 1s
A releases
B acquires drafts/17 ttl=10s
time passes 2s
time passes 2s
B writes drafts/17

= no renewal extends a lifetime
A acquires drafts/17 ttl=2s lifetime=3s
time passes 1500ms
A renews
time passes 1400ms
A renews
A writes drafts/17
time passes 100ms
A writes drafts/17 -> grant_expired

= a clock step neither ends nor extends a lease
A acquires drafts/17 ttl=2s
clock steps 24h
A writes drafts/17
clock steps -48h
time passes 2s
A writes drafts/17 -> stale_or_unknown_epoch

= a lifetime ends by whichever clock reaches it first
A acquires drafts/1 ttl=1m lifetime=10s
clock steps -1h
time passes 9s
A renews
time passes 1s
A writes drafts/1 -> grant_expired
B acquires drafts/2 lifetime=10s
B writes drafts/2
clock steps 10s
B writes drafts/2 -> grant_expired
clock steps -10s
B writes drafts/2 -> grant_expired

= after a restart a live lease gets a fresh term and an expired one stays dead
A acquires drafts/1 ttl=2s
B acquires drafts/2 ttl=1s
time passes 1500ms
server restarts
time passes 1900ms
A writes drafts/1
B writes drafts/2 -> stale_or_unknown_epoch
time passes 100ms
A writes drafts/1 -> stale_or_unknown_epoch

= after_epoch passes only if nobody owned or held the scope since
A acquires drafts/17 ttl=1s
time passes 1s
C acquires drafts/18
A acquires drafts/17 after=A
A releases
B acquires drafts/17/lines
B releases
A acquires drafts/17 after=A -> epoch_moved
A acquires drafts/17
op holds drafts
op resumes drafts
A acquires drafts/17 after=A -> epoch_moved
A acquires drafts/17
op holds executor=A
op resumes executor=A
A acquires drafts/17 after=A -> epoch_moved

= after_epoch is checked again when the wait is over
A acquires drafts/17
B acquires drafts/17 wait=1m -> waiting
C acquires drafts/17 wait=1m after=A -> waiting
A releases
B has grant
C has grant -> epoch_moved

= a retry supersedes its timed-out attempt
A acquires drafts/17 job=nightly attempt=1
B acquires drafts/17 wait=1m -> waiting
C acquires drafts/17 job=nightly attempt=2 -> scope_busy
A acquires drafts/17 job=other attempt=2 -> scope_busy
A acquires drafts/17 job=nightly attempt=2
A renews with=earlier -> stale_or_unknown_epoch
A writes drafts/17 with=earlier -> stale_or_unknown_epoch
A writes drafts/17
A acquires drafts/17 job=nightly attempt=1 -> stale_or_unknown_epoch
A acquires drafts/17 job=nightly attempt=2
A writes drafts/17 with=earlier -> stale_or_unknown_epoch
B leaves
A releases
server restarts
A acquires drafts/17 job=nightly attempt=1 -> stale_or_unknown_epoch
A acquires drafts/17 job=nightly attempt=3

= near the last epoch nothing is granted and holds still work
A acquires drafts/17
server jumps left=1000
B acquires drafts/18 -> unavailable
A writes drafts/17
op holds drafts
hold is -> full
A writes drafts/17 -> receiver_held

= pruning revives no grant and reuses no epoch
A acquires drafts/17 ttl=1s
C acquires drafts/1 ttl=1h
time passes 59m
C renews
time passes 59m
C renews
time passes 59m
op prunes older=1h
server restarts
A writes drafts/17 -> stale_or_unknown_epoch
ledger is -> serving
C writes drafts/1
A acquires drafts/17 after=A -> epoch_moved
B acquires drafts/17
epoch is B C -> higher
A writes drafts/17 -> stale_or_unknown_epoch
B writes drafts/17

= outside tokens pass unless a higher one was accepted
op sets legacy rule=highest
A writes legacy/1 token=42 highest=42
A writes legacy/1 token=41 highest=42 -> stale_or_unknown_epoch
A writes legacy/1 highest=42 -> grant_required
A writes drafts/1 token=42 -> grant_required
op holds legacy
A writes legacy/1 token=43 highest=42 -> receiver_held
op sets legacy rule=highest takeover=review -> invalid

= repeated rejections are folded and counted
A writes drafts/17 -> grant_required
A writes drafts/17 -> grant_required
A writes drafts/17 -> grant_required
A writes drafts/17 -> grant_required
A writes drafts/17 -> grant_required
log is -> grant_required grant_required grant_required
time passes 5s
log is -> grant_required×2

= no hold passes the last epoch
server jumps left=1
op holds drafts
op holds orders -> unavailable

= an attempt that is refused leaves the earlier one running
B acquires x/1
B releases
A acquires x/1 job=j attempt=1
A acquires x/1 job=j attempt=2 after=B -> epoch_moved
A writes x/1
C acquires x/2
A acquires x job=j attempt=2 -> scope_busy
A writes x/1
C releases
op holds x/2
A acquires x job=j attempt=2 -> scope_busy
A writes x/1
op sets x approval=yes
A acquires x/1 job=j attempt=2 -> forbidden
A writes x/1
op sets x
A acquires x/1 job=j attempt=1

= an attempt takes over its own scope, and waits its turn for any other
A acquires x/1 job=j attempt=1
C acquires x/2
B acquires x/2 wait=1m -> waiting
A acquires x job=j attempt=2 wait=1m -> waiting
C releases
B has grant
B releases
A has grant

= an attempt that would wait behind another request ends nothing
A acquires x/1 job=j attempt=1
B acquires x/1 wait=1m -> waiting
A acquires x job=j attempt=2 -> scope_busy
A writes x/1

= after_epoch does not count a grant that nobody was given
op protects x at=shop
A acquires x
A releases
shop stalls
B acquires x -> waiting
time passes 6s
B has grant -> unavailable
shop returns
server restarts
A acquires x after=A
server restarts
A releases
B acquires x
server restarts
B releases
A acquires x after=A -> epoch_moved
