# $S is a scope of the story's own. "as" names a lease, and "by" the worker (a unless given).
# A step must succeed unless "want" has an error; of its result, only what "want" names is compared;
# of "detail" it names a part. "stop" is what the client's test for stopping says of the error, wrapped.

- name: one owner at a time
  steps:
    - {do: acquire, as: first, scope: $S}
    - {do: acquire, as: second, by: b, scope: $S/inner, want: {error: busy, code: scope_busy, stop: false}}
    - {do: put, as: first, path: $S, body: '1', want: {status: applied}}
    - {do: release, as: first}
    - {do: await_end, as: first, want: {code: released}}
    - {do: acquire, as: second, by: b, scope: $S}
    - {do: put, as: first, path: $S, body: '2', want: {error: fenced, code: stale_or_unknown_epoch, unknown: false, stop: true}}
    - {do: put, as: second, path: $S, body: '3', want: {revision: 2}}

- name: renewal outlasts the term, and a lost reply
  steps:
    - {do: fault, route: /v1/renew, mode: lose_reply, times: 1}
    - {do: acquire, as: lease, scope: $S, ttl_ms: 4000}
    - {do: await_answers, route: /v1/renew, times: 5}
    - {do: standing, as: lease, want: {found: true}}
    - {do: put, as: lease, path: $S, body: '1', want: {status: applied}}

- name: a hold ends the lease, which is never acquired again
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 6000}
    - {do: put, as: lease, path: $S, body: '1'}
    - {do: hold, scope: $S}
    - {do: await_end, as: lease, want: {code: receiver_held}}
    - {do: put, as: lease, path: $S, body: '2', want: {error: fenced, code: receiver_held}}
    - {do: resume, scope: $S}
    - {do: put, as: lease, path: $S, body: '2', want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: sent, route: /v1/acquire, want: {requests: 1}}
    - {do: sent, route: /v1/documents, want: {requests: 3}}
    - {do: get, path: $S, want: {body: '1'}}

- name: renewals fail silently
  steps:
    - {do: acquire, as: stale, scope: $S, ttl_ms: 3000}
    - {do: put, as: stale, path: $S, body: '1'}
    - {do: fault, route: /v1/renew, mode: hang}
    - {do: await_end, as: stale, want: {code: grant_expired}}
    - {do: heal}
    - {do: acquire, as: next, by: b, scope: $S, wait_ms: 60000}
    - {do: put, as: stale, path: $S, body: '2', want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: put, as: next, path: $S, body: '3', want: {revision: 2}}

- name: the term counts from the send, so a late grant is not trusted
  steps:
    - {do: fault, route: /v1/acquire, mode: delay_reply}
    - {do: acquire, as: lease, scope: $S, ttl_ms: 500, background: true, want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: await_answers, route: /v1/acquire, times: 1}
    - {do: await_scope, scope: $S, want: {state: vacant}}
    - {do: heal}
    - {do: join}
    - {do: sent, route: /v1/acquire, want: {requests: 1}}

- name: a wait longer than the term still gives a lease
  steps:
    - {do: acquire, as: first, scope: $S, lifetime_ms: 4500}
    - {do: acquire, as: second, by: b, scope: $S, ttl_ms: 4000, wait_ms: 60000}
    - {do: await_end, as: first, want: {code: grant_expired}}
    - {do: standing, as: second, want: {found: true}}
    - {do: put, as: second, path: $S, body: '1', want: {status: applied}}

- name: old conclusions get no new grant
  steps:
    - {do: acquire, as: read, scope: $S}
    - {do: release, as: read}
    - {do: acquire, as: resumed, scope: $S, after: read}
    - {do: release, as: resumed}
    - {do: acquire, as: other, by: b, scope: $S}
    - {do: release, as: other}
    - {do: acquire, as: late, scope: $S, after: resumed, want: {code: epoch_moved, error: fenced, stop: true}}

- name: a later attempt supersedes an earlier one
  steps:
    - {do: acquire, as: first, scope: $S, job: $S, attempt: 1}
    - {do: acquire, as: second, scope: $S, job: $S, attempt: 2}
    - {do: put, as: first, path: $S, body: '1', want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: standing, as: first, want: {found: false}}
    - {do: acquire, as: again, scope: $S, job: $S, attempt: 1, want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: put, as: second, path: $S, body: '2', want: {revision: 1}}

- name: a write outside the scope leaves the lease standing
  steps:
    - {do: acquire, as: lease, scope: $S/mine}
    - {do: put, as: lease, path: $S/other, body: '1', want: {error: fenced, code: out_of_scope}}
    - {do: hold, scope: $S/mine2}
    - {do: put, as: lease, path: $S/mine2, body: '1', want: {error: fenced, code: receiver_held}}
    - {do: standing, as: lease, want: {found: true}}
    - {do: put, as: lease, path: $S/mine, body: '1', want: {status: applied}}

# "leave" ends a lease's block: with, await using, or Go's Release.
- name: a loss that no renewal saw is reported at the end of the block
  steps:
    - {do: acquire, as: kept, scope: $S/kept, ttl_ms: 600000}
    - {do: acquire, as: lost, scope: $S/lost, ttl_ms: 600000}
    - {do: watch, as: adopted, child: lost}
    - {do: hold, scope: $S/lost}
    - {do: leave, as: kept}
    - {do: leave, as: lost, want: {error: fenced, code: receiver_held}}
    - {do: leave, as: adopted, want: {error: fenced, code: receiver_held}}

- name: an adopted lease rides out an outage for as long as its grant's lease
  steps:
    - {do: acquire, as: long, scope: $S/long, ttl_ms: 600000}
    - {do: acquire, as: short, scope: $S/short, ttl_ms: 6000}
    - {do: acquire, as: mortal, scope: $S/mortal, ttl_ms: 600000, lifetime_ms: 12000}
    - {do: watch, as: of_long, child: long}
    - {do: watch, as: of_short, child: short}
    - {do: watch, as: of_mortal, child: mortal}
    - {do: fault, route: /v1/scopes, mode: standby}
    - {do: await_outage, ms: 10000}
    - {do: standing, as: of_short, want: {found: false}}
    - {do: await_outage, ms: 16000}
    - {do: standing, as: of_mortal, want: {found: false}}
    - {do: standing, as: of_long, want: {found: true}}
    - {do: heal}
    - {do: put, as: of_long, path: $S/long, body: '1', want: {status: applied}}
    - {do: leave, as: of_long}
