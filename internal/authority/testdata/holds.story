= a hold ends every overlapping grant and admits no new one
A acquires drafts/17
B acquires orders
C acquires other
op holds drafts
hold is -> full
A writes drafts/17 -> receiver_held
A renews -> receiver_held
hold is -> full rejected:A
A acquires drafts/18 -> scope_busy
A acquires / -> scope_busy
op holds orders/1
B writes orders/2 -> stale_or_unknown_epoch
C writes other
server restarts
A writes drafts/17 -> receiver_held
op resumes drafts
A writes drafts/17 -> stale_or_unknown_epoch
A acquires drafts/17
A writes drafts/17

= a hold sends away earlier waiters and later ones may wait
A acquires drafts/17
B acquires drafts/17 wait=1m -> waiting
op holds drafts/17
B has grant -> receiver_held
C acquires drafts/17 wait=1m -> waiting
op resumes drafts/17
C has grant

= resume lifts exactly one hold
op holds drafts/17
op holds drafts
op resumes drafts/18 -> not_found
op resumes drafts behind=1 -> epoch_moved
op resumes drafts
A acquires drafts/17 -> scope_busy
A acquires drafts/18

= activate lifts a hold for one request and under no other hold
op holds drafts/17
op holds drafts
A acquires drafts/17 wait=1m -> waiting
B acquires drafts/17 wait=1m -> waiting
op activates drafts/17 B -> scope_busy
op resumes drafts
op holds executor=B
B acquires drafts/17 wait=1m -> waiting
op activates drafts/17 B -> scope_busy
op resumes executor=B
op activates drafts/17 B
B writes drafts/17
A has grant -> waiting

= a hold on an executor stops it everywhere and nobody else
A acquires drafts/1
A acquires orders/1
B acquires drafts/2
C acquires drafts/1 wait=1m -> waiting
op holds executor=A
A writes orders/1 -> receiver_held
A writes drafts/1 with=earlier -> receiver_held
A acquires other -> scope_busy
B writes drafts/2
C has grant
server restarts
A acquires other -> scope_busy
op resumes executor=A
A writes orders/1 -> stale_or_unknown_epoch
A acquires other

= a hold on a mistyped executor is an error and not full containment
op holds executor=Z -> not_found
op revokes A
op holds executor=A

= a repeated hold changes nothing twice
op holds drafts request=r1
op holds drafts request=r1
op holds orders request=r1 -> key_reused
op resumes drafts
A acquires drafts/17
op holds drafts request=r1 -> epoch_moved
op holds drafts behind=1 -> epoch_moved
A writes drafts/17
op holds drafts behind=0

= a worker cannot promote itself
op holds drafts
op approves x drafts/17
A acquires drafts wait=1m -> waiting
A holds orders -> forbidden
A holds executor=B -> forbidden
A resumes drafts -> forbidden
A activates drafts A -> forbidden
A approves y drafts/17 -> forbidden
A resolves x not_applied -> forbidden
A admits -> forbidden
A sets drafts takeover=auto -> forbidden
A creates D roles=operator -> forbidden
A revokes B -> forbidden
op creates D roles=worker,operator -> invalid
op acquires orders -> forbidden
op activates drafts A

= prefixes bound every role
op creates W roles=worker scope=drafts
op creates O roles=operator,admin scope=drafts
W acquires orders/1 -> forbidden
W acquires / -> forbidden
W acquires drafts/1
O holds / -> forbidden
O holds executor=A -> forbidden
O creates X roles=worker -> forbidden
O revokes A -> forbidden
O creates X roles=worker scope=drafts/1
O holds executor=W
O holds drafts

= revoking a token ends its grants and its waits
A acquires drafts/17
B acquires orders
A acquires orders wait=1m -> waiting
op revokes A
A has grant -> unauthenticated
A writes drafts/17 -> unauthenticated
C acquires drafts/17
op creates A roles=worker
A writes drafts/17 -> grant_required

= a token that expires while it waits gets nothing
op creates W roles=worker ttl=10s
A acquires drafts/17 ttl=20s
W acquires drafts/17 wait=1m -> waiting
time passes 20s
W has grant -> unauthenticated
scope is drafts/17 -> vacant

= a hold that has rejected nothing yet survives a restart
op holds drafts
server restarts
A acquires drafts/17 -> scope_busy
A acquires orders
