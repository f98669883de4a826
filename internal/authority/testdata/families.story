= a supervisor cannot write, and its children can
op protects fleet at=shop
A acquires fleet supervise=yes
format is -> 2
A writes fleet/1 -> out_of_scope
A writes fleet/1 at=shop -> stale_or_unknown_epoch
A begins call -> out_of_scope
A delegates fleet/1 to=B
A delegates fleet/2 to=A2
server restarts
A writes fleet/3 at=shop -> stale_or_unknown_epoch
B writes fleet/1 at=shop
B writes fleet/2 at=shop -> out_of_scope
A writes fleet/1 with=B -> executor_mismatch
A2 writes fleet/2
B renews
scope is fleet/1/x -> open to B
scope is fleet/3 -> open to A
C acquires fleet/3 -> scope_busy

= only the owner of a supervising grant delegates, and only within it
A acquires fleet supervise=yes
C acquires other
op creates D roles=worker scope=fleet/9
C delegates other to=B -> invalid
C delegates fleet/1 to=B with=A -> executor_mismatch
A delegates other to=B -> out_of_scope
A delegates fleet/1 other/1 to=B -> out_of_scope
A delegates / to=B -> out_of_scope
A delegates fleet/1 to=op -> invalid
A delegates fleet/1 to=D -> forbidden
A delegates fleet/9 to=D
A delegates fleet/1 fleet/2 to=B
B writes fleet/2

= siblings do not overlap, and pass the outside queue
A acquires fleet supervise=yes
C acquires fleet wait=1m -> waiting
A delegates fleet/1 to=B
A delegates fleet to=A2 -> scope_busy
A delegates fleet to=A2 wait=1m -> waiting
A delegates fleet/2 to=A3 wait=1m -> waiting
B releases
A2 has grant
scope is fleet -> open to A
A2 writes fleet/1
A2 releases
A3 has grant
C has grant -> waiting
A releases
C has grant

= a child follows the order of a handover, and waits for an unknown effect
op protects fleet at=shop
A acquires fleet supervise=yes
A delegates fleet/1 to=B
B begins call -> open
A recalls B
A delegates fleet/1 to=C -> unreconciled
op resolves call failed
A delegates fleet/1 to=B
shop stalls
A recalls B
A delegates fleet/1 to=C -> waiting
shop returns
C has grant
B writes fleet/1 at=shop -> stale_or_unknown_epoch
C writes fleet/1 at=shop

= a child must satisfy the policies beneath its parent, and no others
op sets fleet takeover=review
op sets fleet/prod takeover=review
A acquires fleet supervise=yes wait=1m -> waiting
op activates fleet A
op sets fleet/money approval=yes
A delegates fleet/1 to=B
A delegates fleet/money/1 to=C -> forbidden
A delegates fleet/prod/1 to=C wait=1m -> waiting
op activates fleet/prod/1 C
C writes fleet/prod/1
B writes fleet/1
A renews

= a recall ends one child with its descendants, once
A acquires fleet supervise=yes
A delegates fleet/1 to=B supervise=yes
B delegates fleet/1/a to=C
A delegates fleet/2 to=A2
C2 acquires other
C recalls B -> not_found
B recalls A2 -> not_found
A recalls C2 -> not_found
A recalls A -> not_found
C writes fleet/1/a
A recalls B
A recalls B
C writes fleet/1/a -> stale_or_unknown_epoch
A2 writes fleet/2
C2 writes other

= a child ends with its parent, however that ends
op protects fleet at=shop
A acquires fleet supervise=yes
A delegates fleet/1 to=B
A delegates fleet/1 to=C wait=1m -> waiting
A releases
C has grant -> stale_or_unknown_epoch
B writes fleet/1 at=shop -> stale_or_unknown_epoch
A acquires fleet supervise=yes ttl=1s
A delegates fleet/1 to=B ttl=1m
time passes 1s
B renews -> stale_or_unknown_epoch
A acquires fleet supervise=yes job=j attempt=1
A delegates fleet/1 to=B
A acquires fleet supervise=yes job=j attempt=2
B writes fleet/1 -> stale_or_unknown_epoch
A delegates fleet/1 to=B
B writes fleet/1 at=shop
op revokes A
B writes fleet/1 at=shop -> stale_or_unknown_epoch

= a child's own end leaves the family standing
A acquires fleet supervise=yes
A delegates fleet/1 to=B ttl=1s
A delegates fleet/2 to=C
time passes 1s
B writes fleet/1 -> stale_or_unknown_epoch
C writes fleet/2
A delegates fleet/1 to=B

= a target enforces the parent's lifetime on a child
op protects fleet at=shop
A acquires fleet supervise=yes lifetime=5s
A delegates fleet/1 to=B lifetime=1m
B writes fleet/1 at=shop
shop stalls
time passes 5s
B writes fleet/1 at=shop -> grant_expired

= a hold on any part stops the whole family, and answers for all of it
op protects fleet/2 at=shop
A acquires fleet supervise=yes
A delegates fleet/1 to=B
A delegates fleet/2 to=C
C begins call -> open
shop stalls
op holds fleet/1
hold is -> partial shop:pending call:unknown
A renews -> receiver_held
C writes fleet/2 -> stale_or_unknown_epoch
shop returns
hold is -> full call:unknown
C writes fleet/2 at=shop -> stale_or_unknown_epoch

= a hold on an executor ends its grants and their descendants
A acquires fleet supervise=yes
A delegates fleet/1 to=B supervise=yes
B delegates fleet/1/a to=C
A delegates fleet/2 to=C2
C begins call -> open
op holds executor=B
hold is -> full call:unknown
C writes fleet/1/a -> stale_or_unknown_epoch
C2 writes fleet/2
A delegates fleet/3 to=B -> scope_busy
A delegates fleet/3 to=C

= a repeated delegation returns the same child
A acquires fleet supervise=yes
A delegates fleet/1 to=B request=r
server restarts
A delegates fleet/1 to=B request=r
epoch is B earlier-B -> equal
A delegates fleet/1 to=C request=r -> key_reused
A recalls B
A delegates fleet/1 to=B request=r -> stale_or_unknown_epoch

= a family is four delegations deep
A acquires f supervise=yes
A delegates f to=A1 supervise=yes
A1 delegates f to=A2 supervise=yes
A2 delegates f to=A3 supervise=yes
A3 delegates f to=A4 supervise=yes
A4 delegates f to=B -> invalid
A4 releases
A3 delegates f to=B
scope is f -> open to B
B writes f

= an admit ends a restored family
A acquires fleet supervise=yes
A delegates fleet/1 to=B
backup taken
A recalls B
backup restores ledger
B writes fleet/1 -> receiver_sealed
op admits
op resumes /
B writes fleet/1 -> stale_or_unknown_epoch
A delegates fleet/1 to=B -> stale_or_unknown_epoch
