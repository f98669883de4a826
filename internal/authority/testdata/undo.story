= an undo passes a hold without lifting it
op protects drafts at=shop
A acquires drafts/17
op holds drafts
format is -> 1
op undoes drafts/17 drafts/18
format is -> 3
op restores drafts/17
op restores drafts/18
op restores drafts/19 -> out_of_scope
op writes drafts/17 at=shop
hold is -> full u1:running
A writes drafts/17 -> receiver_held
A writes drafts/17 at=shop -> receiver_held
B acquires drafts/17 -> scope_busy
op closes
op restores drafts/17 -> stale_or_unknown_epoch
op writes drafts/17 at=shop -> receiver_held
hold is -> full rejected:A
scope is drafts/17 -> held
B acquires drafts/17 -> scope_busy

= an undo needs its scopes free of workers
A acquires drafts/17
op undoes drafts -> scope_busy
op undoes drafts/18
op2 undoes drafts/18/notes -> scope_busy
A writes drafts/17
B acquires drafts/18 wait=1m -> waiting
op closes
B has grant

= an undo passes policies, unknown effects and those who wait
op sets drafts takeover=review
op sets orders approval=yes
A acquires mail/1
A begins welcome -> open
op holds mail
B acquires mail/1 wait=1m -> waiting
op undoes drafts/1 orders/1 mail/1
op restores orders/1
B has grant -> waiting

= a newer hold ends an undo, also one that joins the hold that it passed
op protects drafts at=shop
op holds drafts
op undoes drafts/17
op holds other
op restores drafts/17
op holds drafts
op restores drafts/17 -> receiver_held
op writes drafts/17 at=shop -> receiver_held
hold is -> full

= a hold that comes while an undo is planned stops it
op holds drafts
op undoes drafts/17 behind=1 -> receiver_held
op undoes drafts/17

= a hold on its operator stops an undo
op creates night roles=operator
night undoes drafts/17
op holds executor=night
night restores drafts/17 -> receiver_held
night undoes drafts/17 -> receiver_held

= an activation makes no second owner beside an undo
op holds drafts/17
B acquires drafts/17 wait=1m -> waiting
op undoes drafts/17
op activates drafts/17 B -> scope_busy
op closes
op activates drafts/17 B
B has grant

= an undo waits until every target has closed the worker's grant
op protects drafts at=shop
A acquires drafts/17
shop stalls
op holds drafts
op undoes drafts/17 -> waiting
shop returns
op has grant
op closes
shop fails
op undoes drafts/17 -> unavailable

= a restart ends an undo
op protects drafts at=shop
op holds drafts
op undoes drafts/17
server restarts
op restores drafts/17 -> stale_or_unknown_epoch
op writes drafts/17 at=shop -> receiver_held
op undoes drafts/17

= a restore ends an undo
op undoes drafts/17
backup taken
op closes
backup restores ledger
op restores drafts/17 -> receiver_sealed
op undoes drafts/18 -> receiver_sealed
op admits
op restores drafts/17 -> stale_or_unknown_epoch
op undoes drafts/17

= only an operator whose prefixes cover it undoes
op creates narrow roles=operator scope=drafts
op creates reader roles=auditor
A undoes drafts/17 -> forbidden
reader undoes drafts/17 -> forbidden
narrow undoes drafts/17 orders/1 -> forbidden
narrow undoes drafts/17
op revokes narrow
narrow restores drafts/17 -> stale_or_unknown_epoch

= without the witness an undo writes nothing
op undoes drafts/17
witness fails
op restores drafts/17 -> unavailable
witness returns
op restores drafts/17
