= an approved request passes and nothing else does
op sets retention approval=yes
A acquires retention -> forbidden
op approves to-45 retention body=45
A claims to-45
A claims to-45
A claims to-45 request=second -> already_claimed
B claims to-45 -> already_claimed
server restarts
B claims to-45 -> already_claimed
B acquires retention claim=A -> executor_mismatch
A acquires retention claim=to-45.0000 -> inactive_grant
A acquires retention/x claim=A -> out_of_scope
A acquires retention claim=A -> scope_busy
A acquires retention claim=A wait=1m -> waiting
op activates retention A
A writes retention body=46 -> request_mismatch
A writes retention/x body=45 -> request_mismatch
A writes retention body=45 if-none-match=* -> request_mismatch
A begins order -> request_mismatch
B writes retention body=45 with=A -> executor_mismatch
A writes retention body=45
action is to-45 -> applied
A releases
A acquires retention claim=A wait=1m -> already_claimed
op approves to-45 retention body=46 -> key_reused

= a claim needs activation whatever the policy
op approves x drafts/17
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
A writes drafts/17

= an expired approval is good for nothing
op approves one a ttl=10s
op approves two b ttl=10s
op approves three c ttl=10s
B claims two
B acquires b claim=B wait=1m -> waiting
C claims three
C acquires c claim=C wait=1m -> waiting
op activates c C
time passes 9s
op approves one a ttl=10s
clock steps -1h
time passes 1s
A claims one -> grant_expired
B has grant -> grant_expired
C writes c -> grant_expired
action is one -> expired
action is three -> unknown

= an action whose grant ends with no receipt is unknown until it is resolved
op approves first retention body=45
A claims first
A acquires retention claim=A wait=1m -> waiting
op activates retention A
op resolves first not_applied -> scope_busy
op holds retention
hold is -> full first:unknown
op approves second retention body=45 follows=first -> unreconciled
op approves aside retention body=45
C claims aside
C acquires retention claim=C wait=1m -> waiting
op activates retention C -> unreconciled
op resolves first not_applied
op resolves first applied -> key_reused
op approves second retention body=45 follows=nothing -> not_found
op approves second retention body=45 follows=first
B claims second
B acquires retention claim=B wait=1m -> waiting
op activates retention B
A writes retention body=45 -> stale_or_unknown_epoch
B writes retention body=45

= an action that has had no grant can be withdrawn
op approves x drafts/17
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op resolves x applied -> invalid
op resolves x not_applied
A has grant -> already_claimed

= an approved grant opens only at the receiver that it names
op protects drafts at=shop
op protects drafts at=mirror
op approves x drafts/17 at=nowhere -> not_found
op approves x orders/1 at=shop -> invalid
op approves x drafts/17 at=shop body=45
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
A writes drafts/17 body=45 -> request_mismatch
A writes drafts/17 at=mirror body=45 -> stale_or_unknown_epoch
A writes drafts/17 at=shop body=46 -> request_mismatch
A writes drafts/17 at=shop body=45
A releases
action is x -> applied

= a target's receipt is read only after the target has closed the grant
op protects drafts at=shop
op approves x drafts/17 at=shop
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
shop fails
op holds drafts
hold is -> partial shop:unreachable x:active
A writes drafts/17 at=shop
shop returns
action is x -> applied

= a target's receipt is not read while a write may be in flight
op protects drafts at=shop
op approves x drafts/17 at=shop
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
shop reports drafts/17
op holds drafts
action is x -> active
shop reports nothing
action is x -> unknown

= a held worker claims nothing
op approves x drafts/17
op holds executor=A
A claims x -> receiver_held
B claims x

= an approval is not called unused while a clone may have used it
op approves x a ttl=10s
witness fails
time passes 1m
action is x -> approved
A claims x -> unavailable
witness returns
action is x -> expired
