= waiters are served in order of arrival
A acquires drafts/17
C acquires drafts/17 wait=1m -> waiting
B acquires drafts/17 wait=1m -> waiting
C repeats -> waiting
A releases
C has grant
B has grant -> waiting
C releases
B has grant

= a waiter whose wait has ended gets nothing
A acquires drafts/17
B acquires drafts/17 wait=1s -> waiting
C acquires drafts/17 wait=1m -> waiting
time passes 1s
A releases
B has grant -> scope_busy
C has grant

= a wait that ends just before a lease does gets nothing
A acquires drafts/17 ttl=2s
B acquires drafts/17 wait=1s -> waiting
time passes 1m
B has grant -> scope_busy
scope is drafts/17 -> vacant

= a waiter that has gone gets nothing
A acquires drafts/17
B acquires drafts/17 wait=1m -> waiting
C acquires drafts/17 wait=1m -> waiting
B leaves
A releases
scope is drafts/17 -> open to C

= narrow requests do not starve a wide one
A acquires drafts/1
B acquires drafts wait=1m -> waiting
C acquires drafts/2 wait=1m -> waiting
A releases
B has grant
C has grant -> waiting
B releases
C has grant

= a wide request that gives up or waits for a person blocks nobody
A acquires drafts/1
B acquires drafts wait=1s -> waiting
C acquires drafts/2 wait=1m -> waiting
time passes 1s
C has grant
op holds drafts/9
B acquires drafts wait=1m -> waiting
C releases
C acquires drafts/3

= under review an operator activates each request
op sets drafts takeover=review
A acquires drafts/17 -> scope_busy
A acquires drafts/17 wait=1m -> waiting
B acquires drafts/17 wait=1m -> waiting
op activates drafts/17 B behind=1 -> epoch_moved
op activates drafts/17 C -> not_found
op activates drafts B -> invalid
op activates drafts/17 B
B has grant
A has grant -> waiting
B writes drafts/17
op activates drafts/17 A
B writes drafts/17 -> stale_or_unknown_epoch
A writes drafts/17

= under review a later attempt does not promote itself
op sets drafts takeover=review
A acquires drafts/17 wait=1m job=j attempt=1 -> waiting
op activates drafts/17 A
A acquires drafts/17 job=j attempt=2 -> scope_busy
A writes drafts/17

= a wider scope does not avoid a stricter policy beneath it
op sets prod/db takeover=review
op sets prod/db/scratch takeover=auto
op sets money/out approval=yes
A acquires prod -> scope_busy
A acquires money -> forbidden
A acquires prod/web
B acquires prod/db/scratch/1
C acquires money/in

= an owner passes the wide request that waits for it, and cannot starve it
A acquires x/1
B acquires x wait=1m -> waiting
C acquires x/3 wait=1m -> waiting
A acquires x/2 wait=1m
A releases with=earlier
A2 acquires x/4 wait=1m -> waiting
A releases
B has grant
C has grant -> waiting

= workers that share a token keep their order
A acquires x/1
A2 acquires x wait=1m -> waiting
A3 acquires x/2 wait=1m -> waiting
A releases
A2 has grant

= a request that starts to wait for a person lets those behind it pass
A acquires x/1
A begins order -> open
B acquires x wait=1m -> waiting
C acquires x/2 wait=1m -> waiting
A releases
C has grant
B has grant -> waiting

= a held executor keeps no place in line
A acquires x
op holds executor=B
B acquires x wait=1m -> waiting
C acquires x wait=1m -> waiting
A releases
C has grant

= a waiter far back in line hears at once that it is refused
A acquires x
B acquires x wait=1m -> waiting
C acquires x wait=1m -> waiting
op sets x approval=yes
C has grant -> forbidden
