= a grant changes no more than its budget, across a restart
op sets drafts rows=2
format is -> 3
A acquires drafts
A writes drafts/1
server restarts
A writes drafts/1
A writes drafts/2 -> over_budget
A renews
B acquires stock
B writes stock/1
B writes stock/1
B writes stock/1
A releases
A acquires drafts
A writes drafts/2

= a request can lower a budget and cannot raise it
op sets drafts rows=2
A acquires drafts/1 rows=1
A writes drafts/1
A writes drafts/1 -> over_budget
B acquires drafts/2 rows=50
B writes drafts/2
B writes drafts/2
B writes drafts/2 -> over_budget
B2 acquires drafts/3 rows=-1 -> invalid

= a wider scope, or a second one, does not avoid a budget
op sets drafts/17 rows=1
A acquires drafts
A writes drafts/18
A writes drafts/17 -> over_budget
A releases
A acquires stock drafts/17
A writes stock/1
A writes stock/1 -> over_budget

= children draw on their parent's budget
op sets drafts rows=3
A acquires drafts supervise=yes
A delegates drafts/1 to=A2 rows=1
A delegates drafts/2 to=B
A2 writes drafts/1
A2 writes drafts/1 -> over_budget
B writes drafts/2
B releases
A delegates drafts/2 to=B
B writes drafts/2
B writes drafts/2 -> over_budget

= each generation can have a budget of its own
A acquires a supervise=yes rows=5
A delegates a/b to=A2 supervise=yes rows=4
A2 delegates a/b/c to=A3 supervise=yes rows=3
A3 delegates a/b/c/d to=A4 supervise=yes rows=2
A4 delegates a/b/c/d/e to=A5 rows=1
A5 writes a/b/c/d/e
A5 writes a/b/c/d/e -> over_budget

= an executor that passes its hourly limit is held, and starts afresh when resumed
op sets drafts hourly=2
A acquires drafts/1
A writes drafts/1
A releases
server restarts
A acquires drafts/2
A writes drafts/2
B acquires drafts/3
B writes drafts/3
A writes drafts/2
A writes drafts/2 -> receiver_held
B writes drafts/3
op resumes executor=A
A acquires drafts/2
A writes drafts/2
A writes drafts/2

= an hour later the count has gone
op sets drafts hourly=2
A acquires drafts/1
A writes drafts/1
A writes drafts/1
clock passes 61m
A writes drafts/1
A writes drafts/1
A renews

= a target's rows count towards the hour, also after their grant has ended
op protects drafts at=shop
op sets drafts hourly=10
A acquires drafts/1
shop counts A 6 busy=yes
shop counts A 6 busy=yes
A releases
server restarts
shop counts A 8 busy=yes
shop counts A 10
shop counts A 10 -> forget
A acquires drafts/1
A releases
shop counts A 1
A acquires drafts/1 -> scope_busy

= no budget binds an undo, or goes to a fence that cannot count
op protects drafts at=shop
op sets drafts rows=1 hourly=1
op undoes drafts
op restores drafts/1
op restores drafts/2
op closes
shop lags
time passes 1s
A acquires drafts/1 -> invalid

= outside tokens have no grant to count
op sets drafts rule=highest rows=5 -> invalid
op sets drafts rule=highest
