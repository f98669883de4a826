= a restored ledger is sealed until it is admitted
A acquires drafts/17
op approves x retention
backup taken
op holds drafts
B acquires orders
backup restores ledger
ledger is -> sealed witness_ahead
A writes drafts/17 -> receiver_sealed
A renews -> receiver_sealed
C acquires other -> receiver_sealed
C claims x -> receiver_sealed
op holds drafts -> receiver_sealed
server restarts
ledger is -> sealed witness_ahead
op admits
report is -> ended 1 actions [x] targets [] tokens [A B C admin]
ledger is -> serving
hold is -> full x:unknown
A writes drafts/17 -> receiver_held
op resumes /
A writes drafts/17 -> stale_or_unknown_epoch
B writes orders -> stale_or_unknown_epoch
C claims x -> unreconciled
A acquires drafts/17 after=A -> epoch_moved
C acquires drafts/17
epoch is C B -> higher
epoch is C clock -> lower
C writes drafts/17
op admits -> invalid

= equal epochs do not hide a fork
A acquires drafts/17
backup taken
op holds drafts
witness fails
backup restores ledger
op holds other
op holds another
witness returns
ledger is -> sealed witness_forked

= a backup that lacks only writes is noticed
A acquires drafts/17
backup taken
A writes drafts/17
backup restores ledger
ledger is -> sealed witness_ahead

= a restored ledger serves nothing before it has seen the witness
op protects drafts at=shop
A acquires drafts/17 ttl=2s
witness fails
server restarts
A writes drafts/17 -> unavailable
A renews -> unavailable
A repeats -> unavailable
time passes 1m
witness returns
A writes drafts/17

= a crash between the ledger's commit and the witness's needs no person
witness stalls
A acquires drafts/17 -> waiting
op holds orders
hold is -> partial witness:pending
server restarts
witness returns
ledger is -> serving
hold is -> full
A repeats
A writes drafts/17

= while the witness is down a hold takes effect and nothing opens
op protects drafts at=shop
A acquires drafts/17
B acquires orders
witness fails
op holds drafts
hold is -> partial witness:pending
A writes drafts/17 at=shop -> receiver_held
op resumes drafts -> unavailable
C acquires other -> unavailable
op approves x other -> unavailable
op creates D roles=worker -> unavailable
B begins order -> unavailable
B writes orders -> unavailable
B renews
witness returns
hold is -> full
B writes orders

= with the witness lost the epoch passes the clock
A acquires drafts/17
witness vanishes
ledger is -> sealed witness_missing
witness fails
op admits -> unavailable
witness returns
op admits
op resumes /
B acquires drafts/17
epoch is B clock -> higher
server restarts
B writes drafts/17

= a server that has lost the witness to another does nothing
op protects drafts at=shop
A acquires drafts/17 ttl=2s
B acquires drafts/17 wait=1m -> waiting
log is -> target_changed protection_changed target_changed protection_changed granted
witness passes
B has grant -> unavailable
A writes drafts/17 -> unavailable
A renews -> unavailable
op holds drafts -> unavailable
time passes 1m
log is -> none
A writes drafts/17 at=shop

= a manual start is sealed
A acquires drafts/17
server restarts admit=manual
ledger is -> sealed manual
A writes drafts/17 -> receiver_sealed
op admits
op resumes /
A acquires drafts/17

= the counterexample: ledger and witness restored together accept the old grant
A acquires drafts/17
backup taken
op holds drafts
A writes drafts/17 -> receiver_held
backup restores ledger witness
A writes drafts/17

= a worker's grant from the future seals the ledger
A acquires drafts/17
backup taken
A releases
B acquires drafts/17
backup restores ledger witness
B writes drafts/17 -> receiver_sealed
ledger is -> sealed grant_ahead
A writes drafts/17 -> receiver_sealed
op admits
op resumes /
B writes drafts/17 -> stale_or_unknown_epoch
C acquires drafts/17
epoch is C clock -> higher

= a worker's grant from another history seals the ledger
backup taken
B acquires drafts/17
backup restores ledger witness
C acquires drafts/17
epoch is B C -> equal
B renews -> receiver_sealed

= a target that is ahead seals the ledger and stays held
op protects drafts at=shop
A acquires drafts/17
backup taken
op holds drafts
shop fails
backup restores ledger witness
ledger is -> serving
A writes drafts/17 at=shop -> receiver_held
shop returns
ledger is -> sealed target_ahead
A writes drafts/17 at=shop -> receiver_held
op admits
hold is -> full
op resumes /
A writes drafts/17 at=shop -> stale_or_unknown_epoch
B acquires drafts/17
B writes drafts/17 at=shop

= an admit empties a target of grants that the ledger never knew
op protects drafts at=shop
backup taken
A acquires drafts/17
shop fails
backup restores ledger
op admits
hold is -> partial shop:unreachable
op resumes /
B acquires drafts/17 -> unavailable
shop returns
A writes drafts/17 at=shop -> stale_or_unknown_epoch
B acquires drafts/17
B writes drafts/17 at=shop

= a target that only the witness remembers stays outstanding
backup taken
op protects drafts at=shop
A acquires drafts/17
backup restores ledger
op admits
report is -> ended 0 actions [] targets [shop] tokens [A B C admin]
hold is -> partial shop:missing
op resumes /
B acquires drafts/17 -> unavailable
C acquires orders
op connects shop
A writes drafts/17 at=shop -> stale_or_unknown_epoch
B acquires drafts/17

= a restarted target is caught up and unsealed without a person
op protects drafts at=shop
A acquires drafts/1
B acquires drafts/2
shop fails
op holds drafts/1
shop restarts
B writes drafts/2 at=shop -> receiver_sealed
shop returns
A writes drafts/1 at=shop -> receiver_held
B writes drafts/2 at=shop
hold is -> full

= a target is unsealed only after a fresh word from the witness
op protects drafts at=shop
A acquires drafts/17
witness stalls
shop restarts
A writes drafts/17 at=shop -> receiver_sealed
witness returns
A writes drafts/17 at=shop

= a restored target stays closed until it is admitted
op protects drafts at=shop
A acquires drafts/17
backup taken
op holds drafts/17
backup restores shop
A writes drafts/17 at=shop -> receiver_sealed
hold is -> partial shop:sealed
B acquires drafts/18 -> unavailable
server restarts
shop is -> sealed
op admits shop
hold is -> full
A writes drafts/17 at=shop -> receiver_held
op admits shop -> invalid
B acquires drafts/18
B writes drafts/18 at=shop

= a target that cannot tell it was restored is sealed when it is polled
op protects drafts at=shop
A acquires drafts/17
backup taken
op holds drafts/17
shop stalls
backup restores shop unnoticed=yes
A writes drafts/17 at=shop
shop returns
A writes drafts/17 at=shop -> receiver_sealed

= a ledger and a target restored together stay closed
op protects drafts at=shop
A acquires drafts/17
backup taken
op holds drafts
backup restores ledger shop
A writes drafts/17 -> receiver_sealed
A writes drafts/17 at=shop -> receiver_sealed
op admits
op resumes /
A writes drafts/17 at=shop -> stale_or_unknown_epoch

= an approved request is not applied again at a restored target
op protects drafts at=shop
op approves x drafts/17 at=shop
A claims x
A acquires drafts/17 claim=A wait=1m -> waiting
op activates drafts/17 A
backup taken
A writes drafts/17 at=shop
B acquires drafts/18
backup restores shop
op admits shop
action is x -> unknown
A writes drafts/17 at=shop -> stale_or_unknown_epoch
B writes drafts/18 at=shop

= the same request after a restore does not make the same grant
backup taken
A acquires drafts/17
backup restores ledger witness
A acquires drafts/17
epoch is A earlier-A -> equal
A writes drafts/17
A writes drafts/17 with=earlier -> receiver_sealed

= a sealed ledger vouches for no hold
op holds drafts
hold is -> full
witness vanishes
hold is -> partial

= a seal outlasts a restart that would not cause it
server restarts admit=manual
server restarts
ledger is -> sealed manual
op admits
ledger is -> serving

= another installation's witness confirms nothing
A acquires drafts/17
backup taken
witness defects
A writes drafts/17 -> unavailable
backup restores witness
A writes drafts/17

= an admit answers only the witness that it saw
backup taken name=old
op holds drafts
backup taken name=new
backup restores ledger name=old
witness vanishes
witness stalls
op admits
backup restores witness name=new
witness returns
ledger is -> sealed witness_forked
op admits
ledger is -> serving

= an admitted target has acknowledged nothing until it has caught up
op protects drafts at=shop
backup taken
op holds drafts
backup restores shop
shop stalls
op admits shop
hold is -> partial shop:pending
shop returns
hold is -> full

= the epoch passes that of a target which missed the admit
op protects drafts at=shop
backup taken name=old
op holds other
backup taken name=new
B acquires drafts/1
B releases
B acquires drafts/1
B releases
B acquires drafts/1
B releases
A acquires drafts/17
shop fails
witness stalls
backup restores witness name=new
backup restores ledger name=old
witness returns
op admits
shop returns
op resumes /
C acquires drafts/17
epoch is C A -> higher

= a target cannot use up the epochs
op protects drafts at=shop
shop boasts
ledger is -> serving
shop is -> unreachable
A acquires drafts/17 -> unavailable
A acquires orders
