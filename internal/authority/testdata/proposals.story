= a proposal runs only once it is approved, and once
op sets retention approval=yes
format is -> 1
A proposes to-45 retention body=45
format is -> 4
A proposes to-45 retention body=45
A proposes to-45 retention body=46 -> key_reused
B proposes to-45 retention body=45 -> key_reused
op approves to-45 retention body=45 -> key_reused
A claims to-45 -> not_approved
A acquires retention -> forbidden
A accepts to-45 -> forbidden
op accepts to-45 digest=another -> request_mismatch
server restarts
action is to-45 -> proposed
op accepts to-45 activate=yes
B claims to-45 -> executor_mismatch
A claims to-45
server restarts
A acquires retention claim=A
A writes retention body=46 -> request_mismatch
A writes retention body=45
A releases
op accepts to-45 activate=yes expect=now
A proposes to-45 retention body=45
action is to-45 -> applied
A acquires retention claim=A wait=1m -> already_claimed

= the evidence has each step
A proposes x a
op accepts x activate=yes
A claims x
A acquires a claim=A
A writes a
log is -> proposed approved activated claimed activated granted written action_changed

= an approver who is no operator cannot activate
op creates merchant roles=approver scope=a
A proposes x a
A proposes y b
merchant accepts y -> forbidden
merchant declines y -> forbidden
merchant accepts x activate=yes -> forbidden
action is x -> proposed
merchant accepts x
A claims x
A acquires a claim=A wait=1m -> waiting
op activates a A
A writes a

= a later grant cancels an activation in advance
A proposes x a/1
op accepts x activate=yes
B acquires b
activation is x -> admin
C acquires a
activation is x -> none
C releases
A claims x
A acquires a/1 claim=A wait=1m -> waiting
op accepts x activate=yes
A has grant -> waiting
op accepts x activate=yes expect=stale -> epoch_moved
op accepts x activate=yes expect=now
A has grant
A writes a/1

= a later hold cancels an activation in advance, and no repeat brings it back
A proposes x a
op accepts x activate=yes expect=now
op holds a
A claims x
A acquires a claim=A -> scope_busy
scope is a -> held
op resumes a
op accepts x activate=yes expect=again
server restarts
A acquires a claim=A wait=1m -> waiting

= an activation in advance lifts only the hold that its operator has seen
op holds a
A proposes x a
op accepts x activate=yes -> scope_busy
op accepts x activate=yes expect=stale -> epoch_moved
action is x -> proposed
op accepts x activate=yes expect=now
scope is a -> held
A claims x
A acquires a claim=A
A writes a

= an activation in advance ends only the grant that its operator has seen
B acquires a
A proposes x a/1
op accepts x activate=yes -> scope_busy
op accepts x activate=yes expect=now
B writes a/1
A claims x
A acquires a/1 claim=A
B writes a/1 -> stale_or_unknown_epoch
A writes a/1

= an activation in advance does not end a later grant that is still being opened
A proposes x a/1
op accepts x activate=yes
A claims x
witness stalls
B acquires a/1 -> waiting
A acquires a/1 claim=A wait=1m -> waiting
witness returns
B has grant
A has grant -> waiting

= an activation in advance passes no other hold
A proposes x a/1
A proposes y b
op holds a
op accepts x activate=yes expect=now -> scope_busy
op accepts y activate=yes
A claims y
op holds executor=A
A proposes z c -> receiver_held
A acquires b claim=A -> scope_busy

= one approval does not cut off another that is being applied
A proposes x a
B proposes y a
op accepts x activate=yes
A claims x
A acquires a claim=A
op accepts y activate=yes expect=now -> scope_busy
A writes a
A releases
op accepts y activate=yes expect=now

= a declined proposal never runs
A proposes x a
A declines x -> forbidden
op declines x
op declines x
A claims x -> not_approved
op accepts x -> key_reused
A proposes y a follows=x
op accepts y activate=yes
A claims y
op declines y
A acquires a claim=A -> not_approved

= a worker withdraws only its own proposal, and only before its grant
A proposes x a
B withdraws x -> forbidden
A proposes y a follows=x -> unreconciled
A withdraws x
action is x -> not_applied
A claims x -> not_approved
op accepts x -> key_reused
op approves plain b
A withdraws plain -> forbidden
op declines plain -> invalid
op withdraws plain
A proposes y a
op accepts y activate=yes
A claims y
A acquires a claim=A
op withdraws y -> already_claimed
op declines y -> already_claimed
A writes a
op declines y -> key_reused

= a proposal lasts 30 days, and its approval has a term of its own
A proposes x a
A proposes y b
server restarts
time passes 719h
op accepts y ttl=2h
time passes 1h
log is -> proposed proposed started approved action_changed
op accepts x -> key_reused
action is x -> expired
action is y -> approved
time passes 1h
action is y -> expired

= a proposal that was never approved can be pruned, and its digest fits no successor
A proposes x a
A proposes y b
op accepts y
A withdraws x
A withdraws y
time passes 2h
op prunes older=1h
B proposes y b -> key_reused
A proposes x a
op accepts x digest=earlier -> request_mismatch
op accepts x

= a proposal whose document was not written blocks nothing
A proposes x a
op accepts x activate=yes
A claims x
A acquires a claim=A
op holds a
action is x -> not_applied
hold is -> full

= without the witness nobody says that a proposal was not applied
A proposes x a
op accepts x activate=yes
A claims x
A acquires a claim=A
witness fails
op holds a
action is x -> unknown

= a proposal is applied only to the revision that was shown
A proposes x a
op accepts x activate=yes revision=3
A claims x
server restarts
A acquires a claim=A
A writes a revision=4 -> precondition_failed
A writes a revision=3

= no proposal runs after a restore
op protects c at=shop
C proposes z c at=shop
A proposes x a
B proposes y b
op accepts y activate=yes
B claims y
backup taken
op accepts x activate=yes
A claims x
A acquires a claim=A
A writes a
B acquires b claim=B
B writes b
backup restores ledger
op accepts x activate=yes -> receiver_sealed
op admits
op resumes /
action is x -> expired
action is y -> unknown
action is z -> unknown
op accepts z -> key_reused
C claims z -> unreconciled
op accepts x activate=yes -> key_reused
op accepts y activate=yes expect=now -> key_reused
A claims x -> not_approved
B acquires b claim=B -> unreconciled

= proposals that a restore has put in doubt leave room for approvals
op protects c at=shop
op creates w0 roles=worker
w0 floods c at=shop bytes=1048576 -> 8 too_large
op creates w1 roles=worker
w1 floods c at=shop bytes=1048566 -> 8 too_large
op creates w2 roles=worker
w2 floods c at=shop bytes=1048556 -> 8 too_large
op creates w3 roles=worker
w3 floods c at=shop bytes=1048546 -> 8 too_large
op creates w4 roles=worker
w4 floods c at=shop bytes=1048536 -> 8 too_large
op creates w5 roles=worker
w5 floods c at=shop bytes=1048526 -> 8 too_large
op creates w6 roles=worker
w6 floods c at=shop bytes=1048516 -> 8 too_large
op creates w7 roles=worker
w7 floods c at=shop bytes=1048506 -> 8 too_large
backup taken
op holds b
backup restores ledger
op admits
op resumes /
action is flood-1048576 -> unknown
A floods a bytes=1000000 -> 8 too_large
op accepts flood-1000000

= no approved proposal runs at a restored target
op protects a at=shop
backup taken
A proposes x a at=shop
op accepts x activate=yes
A claims x
B acquires a/1
B releases
backup restores shop
op admits shop
action is x -> unknown
A acquires a claim=A -> unreconciled

= what can no longer run is not approved
A proposes x a
B proposes y b
op revokes A
op accepts x -> precondition_failed
op sets b rule=highest
op accepts y -> precondition_failed

= one worker's flood leaves room for the rest
A floods a -> 1000 too_large
A proposes flood-0 a
B proposes y b
op approves plain c
op holds a
hold is -> full
op declines flood-1
A proposes one-more a
A proposes two-more a -> too_large
B floods b bytes=1048576 -> 8 too_large
server restarts
B proposes z b body=1 -> too_large
