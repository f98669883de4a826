= a call under way keeps a hold partial until it ends
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
op holds refunds
hold is -> partial billing:draining p1:open
billing permits p2 with=A -> receiver_held
time passes 1000h
hold is -> partial billing:draining p1:open rejected:billing
billing reports p1 done
hold is -> full rejected:billing
log is -> granted permit_began held ended receiver_held permit_changed acknowledged

= a gate with no call under way is drained at once
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
billing reports p1 failed
op holds refunds
hold is -> full
log is -> granted permit_began permit_changed held acknowledged ended

= a gate makes the check of every receiver
op gates refunds at=billing
A acquires refunds/1 lifetime=10s
B acquires refunds/2
billing permits p1 with=nothing on=refunds/1 -> grant_required
billing permits p1 with=epoch-of-A on=refunds/1 -> inactive_grant
B permits p1 with=B at=billing -> forbidden
op permits p1 with=B at=billing -> forbidden
billing permits p1 with=A for=B -> executor_mismatch
billing permits p1 with=A on=refunds/2 -> out_of_scope
billing permits p1 with=A at=elsewhere -> not_found
billing permits p1 with=A for=A on=refunds/1/7
time passes 10s
billing permits p2 with=A -> grant_expired
B releases
billing permits p2 with=B -> stale_or_unknown_epoch
op sees -> p1:open blocking

= a gate permits nothing that a hold would not ask it about
op gates refunds/eu at=billing
op protects refunds at=shop
A acquires refunds
billing permits p1 with=A -> forbidden
billing permits p1 with=A on=refunds/us -> forbidden
billing permits p1 with=A on=refunds/eu at=shop -> invalid
billing permits p1 with=A on=refunds/eu

= neither a supervisor nor an approved action gets a permit
op gates refunds at=billing
A acquires refunds/fleet supervise=yes
billing permits p1 with=A -> out_of_scope
A delegates refunds/fleet/1 to=B
billing permits p1 with=B
op approves x refunds/2
C claims x
C acquires refunds/2 claim=C wait=1m -> waiting
op activates refunds/2 C
billing permits p2 with=C -> request_mismatch

= no successor is granted while a call may be under way, whatever the policy on effects
op gates refunds at=billing
op sets refunds effects=carry
A acquires refunds/1 ttl=1s
billing permits p1 with=A
billing permits p2 with=A
time passes 1s
B acquires refunds/1 -> scope_busy
B acquires refunds -> scope_busy
C acquires refunds/2
billing reports p1 unknown
B acquires refunds/1 -> unreconciled
server restarts
B acquires refunds/1 wait=1m -> waiting
billing reports p1 done
B has -> waiting
billing reports p2 failed
B has grant

= neither an activation nor another attempt passes a call under way
op gates refunds at=billing
A acquires refunds/1 job=j attempt=1
billing permits p1 with=A
A2 acquires refunds/1 job=j attempt=2 -> scope_busy
op holds refunds/1
B acquires refunds/1 wait=1m -> waiting
op activates refunds/1 B -> scope_busy
billing reports p1 done
op activates refunds/1 B
B has grant

= a call blocks every scope of its grant
op gates refunds/eu at=billing
A acquires refunds orders/7
billing permits p1 with=A on=refunds/eu/1
op holds orders/7/lines
hold is -> partial billing:draining p1:open
server restarts
op holds refunds/us
hold is -> partial billing:draining p1:open
op holds stock
hold is -> full
op resumes refunds/us
op resumes orders/7/lines
op prunes older=1h
time passes 2h
op prunes older=1h
server restarts
B acquires orders/7 -> scope_busy
B acquires refunds/us -> scope_busy
billing reports p1 done
server restarts
B acquires orders/7

= a later call does not make a full hold partial again
op gates refunds at=billing
A acquires orders/7 refunds/1
op holds orders/7
hold is -> full
B acquires refunds/1
billing permits p1 with=B
B releases
server restarts
scope is orders/7 -> held
holds is -> full

= a hold on an executor waits for its own calls and for those of its family
op gates refunds at=billing
A acquires refunds/fleet supervise=yes
A delegates refunds/fleet/1 to=B
C acquires refunds/3
billing permits child with=B
billing permits other with=C
C releases
A releases
server restarts
op holds executor=A
hold is -> partial billing:draining child:open
billing reports child done
hold is -> full
op holds executor=C
hold is -> partial billing:draining other:open
op holds executor=billing -> invalid

= an unknown call waits for an operator, or for the gate to learn more
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
billing permits p2 with=A
billing reports p1 unknown
billing reports p2 unknown
billing permits p3 with=A
billing reports p3 done
op holds refunds
hold is -> partial billing:draining p1:unknown p2:unknown
A settles p1 done -> forbidden
billing settles p1 done -> forbidden
A reports p1 done -> forbidden
op settles p1 unknown -> invalid
op settles p1 done
op settles p1 done
op settles p1 failed -> key_reused
hold is -> partial billing:draining p2:unknown
billing reports p2 failed
hold is -> full

= the permit of a crashed gate is resolved, and a late report is evidence
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
op holds refunds
log is -> granted permit_began held ended
op settles p1 failed
hold is -> full
billing reports p1 done
billing reports p1 done
log is -> permit_changed acknowledged late_report
op sees p1 -> failed done

= a permit is opened once
op gates refunds at=billing
A acquires refunds/1
B acquires refunds/2
billing permits p1 with=A
billing permits p1 with=A
billing permits p1 with=B -> key_reused
billing reports p1 done
billing reports p1 done
billing reports p1 failed -> key_reused
billing reports p1 unknown -> key_reused
server restarts
billing permits p1 with=A -> key_reused
op sees -> none

= a finish that overtakes its begin keeps it from opening
op gates refunds at=billing
A acquires refunds/1
billing reports p1 failed
billing reports p2 unknown
billing reports p2 done
server restarts
billing permits p1 with=A -> key_reused
billing permits p2 with=A -> key_reused
billing permits p3 with=A
op sees -> p3:open

= one gate cannot finish or see another's permit
op gates refunds at=billing
op gates refunds at=mail
A acquires refunds/1
billing permits p1 with=A
mail permits p2 with=A
mail reports p1 done -> forbidden
mail sees p1 -> forbidden
mail sees -> p2:open
A sees -> forbidden
op creates both roles=gate,worker -> invalid
op creates both roles=gate,operator -> invalid
op holds refunds
mail reports p2 done
hold is -> partial billing:draining p1:open

= without the witness no call begins, and one under way is finished
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
billing permits p2 with=A
witness fails
billing permits p3 with=A -> unavailable
billing reports p1 done
witness passes
billing reports p2 done -> unavailable

= after an admit a gate is sealed, since the lost history may have had permits
op gates refunds at=billing
A acquires refunds/1
billing permits kept with=A
billing permits ending with=A
backup taken
billing permits lost with=A
backup restores ledger
ledger is -> sealed witness_ahead
billing permits p4 with=A -> receiver_sealed
billing reports ending done
op admits billing -> receiver_sealed
op admits
hold is -> partial billing:sealed kept:open
billing reports kept done
server restarts
holds is -> partial
op resumes /
B acquires refunds/2 -> unavailable
C acquires orders
billing permits p4 with=C on=refunds/1 -> receiver_sealed
billing reports lost done
op admits billing
op admits billing -> invalid
B acquires refunds/2
billing permits p4 with=B

= a gate that a restored ledger has forgotten is sealed too
backup taken
op gates refunds at=billing
backup restores ledger
op admits
hold is -> partial billing:missing
op gates refunds at=billing
hold is -> partial billing:sealed
op admits billing
hold is -> full

= permits outlast their protection, and keep their gate from being removed
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
op unprotects billing
billing permits p2 with=A -> forbidden
op retires billing -> invalid
op removes billing -> unreconciled
op holds refunds
hold is -> partial billing:draining p1:open
billing reports p1 done
op removes billing

= an undo passes a permit, and a successor still does not
op gates refunds at=billing
A acquires refunds/1
billing permits p1 with=A
billing reports p1 unknown
A releases
op undoes refunds/1
op closes
B acquires refunds/1 -> unreconciled

= the first gate raises the ledger's format
format is -> 1
op gates refunds at=billing
format is -> 4

= so does the first token for one
op creates billing roles=gate
format is -> 4
