= a rehearsal passes policies, and its grant does nothing anywhere else
op protects drafts at=shop
op protects drafts at=mirror
op sets drafts approval=yes takeover=review
A acquires drafts/17 -> forbidden
format is -> 1
A rehearses drafts/17
format is -> 4
server restarts
A writes drafts/17 -> request_mismatch
A writes drafts/17 at=mirror -> stale_or_unknown_epoch
A begins order -> out_of_scope
A delegates drafts/17 to=B -> invalid
scope is drafts/17 -> open to A

= a rehearsal passes no hold and no owner, and is short
op protects drafts at=shop
op holds drafts/1
A rehearses drafts/1 -> scope_busy
B acquires drafts/2 ttl=1h
A rehearses drafts/2 -> scope_busy
A rehearses drafts/3 lifetime=11m -> invalid
A rehearses drafts/3 orders/3 -> invalid
A rehearses drafts/3 at=nowhere -> not_found
A rehearses drafts/3 drafts/4
time passes 50s
A renews
time passes 11s
scope is drafts/4 -> vacant

= a rehearsal does not wait behind a request that waits for review
op protects drafts at=shop
op sets drafts takeover=review
A rehearses drafts/1
B acquires drafts/1 wait=1h -> waiting
C rehearses drafts/1 wait=1m -> waiting
A releases
C has grant
B has grant -> waiting

= a request for a rehearsal never gets a grant that can commit
op protects drafts at=shop
A acquires drafts/1
A2 rehearses drafts/1 request=1 -> key_reused

= an older fence takes no rehearsal
op protects drafts at=shop
shop lags
A rehearses drafts/1 -> invalid

= a worker has 16 rehearsals at a time
op protects d at=shop
A rehearses d/1
A2 rehearses d/2
A2 rehearses d/3
A2 rehearses d/4
A2 rehearses d/5
A2 rehearses d/6
A2 rehearses d/7
A2 rehearses d/8
A2 rehearses d/9
A2 rehearses d/10
A2 rehearses d/11
A2 rehearses d/12
A2 rehearses d/13
A2 rehearses d/14
A2 rehearses d/15
A2 rehearses d/16
A2 rehearses d/17 -> rate_limited
B rehearses d/18
A releases
A2 rehearses d/17

= rows are applied only as approved, and once
op protects drafts at=shop
op sets drafts approval=yes takeover=review
op creates merchant roles=approver scope=drafts
A offers x drafts/1
A claims x -> invalid
A applies x -> forbidden
merchant applies x digest=another -> request_mismatch
action is x -> proposed
merchant applies x
scope is drafts/1 -> open to A
op applies x -> key_reused
merchant commits x
merchant ends x applied
action is x -> applied
merchant commits x -> stale_or_unknown_epoch
merchant applies x -> key_reused
scope is drafts/1 -> vacant

= declined rows are not applied, even if an approval was waiting
op protects drafts at=shop
A offers x drafts/1
B acquires drafts/1
op applies x -> waiting
op2 declines x
B releases
op has grant -> key_reused
scope is drafts/1 -> vacant

= an approver must cover every scope of the rows
op protects drafts at=shop
op creates merchant roles=approver scope=drafts/1
A offers x drafts/1 drafts/2
merchant reads x -> forbidden
merchant applies x -> forbidden
B reads x -> forbidden
A reads x
op applies x
scope is drafts/2 -> open to A

= rows that meet a hold or an owner stay proposed
op protects drafts at=shop
A offers x drafts/1 drafts/2
op holds drafts/2
op reads x -> blocked
op applies x displace=yes -> receiver_held
op resumes drafts/2
op holds executor=A
op applies x -> receiver_held
op resumes executor=A
B acquires drafts/2 ttl=1h
op reads x -> blocked
op applies x displace=yes -> waiting
time passes 6s
op has grant -> scope_busy
action is x -> proposed
B releases
op reads x
op applies x

= rehearsals cannot keep approved rows waiting
op protects drafts at=shop
A offers x drafts/1
B rehearses drafts lifetime=10m
C rehearses drafts wait=1h -> waiting
op reads x
op applies x -> waiting
time passes 6s
op has grant -> scope_busy
op applies x displace=yes
B renews -> stale_or_unknown_epoch
C has grant -> waiting

= rows of a revoked worker are not applied
op protects drafts at=shop
A offers x drafts/1
op revokes A
op applies x -> precondition_failed

= when the grant ends early the receipt says what became of the rows
op protects drafts at=shop
A offers x drafts/1
A offers y drafts/2
op applies x
op2 applies y
op commits x
op holds executor=A
op2 commits y -> stale_or_unknown_epoch
action is x -> applied
action is y -> not_applied
op2 ends y applied
action is y -> not_applied

= a restart ends the applying of rows
op protects drafts at=shop
A offers x drafts/1
op applies x
server restarts
op commits x -> stale_or_unknown_epoch
action is x -> not_applied

= no rows are applied after the ledger is restored
op protects drafts at=shop
A offers x drafts/1
backup taken
op applies x
op commits x
op ends x applied
backup restores ledger
op applies x -> receiver_sealed
op admits
op resumes /
op applies x -> key_reused

= no rows are applied after their target is restored
op protects drafts at=shop
A offers x drafts/1
A offers y drafts/2
backup taken
op applies x
op commits x
backup restores shop
op admits shop
op ends x applied
action is x -> unknown
op applies y -> key_reused
action is y -> expired
A offers z drafts/1
op applies z -> unreconciled
op resolves x not_applied
op applies z
