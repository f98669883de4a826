# Several scopes in one grant, and retry. "retry_of" in "want" names the lease with that epoch.

- name: a lease writes under each of its scopes, and learns of a hold on any
  steps:
    - {do: acquire, as: lease, scope: $S/order, also: [/$S/stock/], ttl_ms: 600000, want: {scopes: [$S/order, $S/stock]}}
    - {do: acquire, as: other, by: b, scope: $S/free, also: [$S/stock], want: {error: busy}}
    - {do: put, as: lease, path: $S/order, body: '1'}
    - {do: put, as: lease, path: $S/stock/9, body: '1', key: k}
    - {do: receipt, path: $S/stock/9, key: k, want: {found: true}}
    - {do: watch, as: adopted, child: lease, want: {scopes: [$S/order, $S/stock]}}
    - {do: hold, scope: $S/stock}
    - {do: put, as: lease, path: $S/stock/9, body: '2', want: {error: fenced, code: receiver_held}}
    - {do: standing, as: lease, want: {found: false}}
    - {do: put, as: lease, path: $S/order, body: '2', want: {error: fenced}}

- name: an effect in a later scope is made once, whatever the order of the scopes
  steps:
    - {do: acquire, as: first, scope: $S/order, also: [$S/stock]}
    - {do: effect, as: first, scope: $S/stock, key: ship, outcome: done, body: '1', want: {called: true}}
    - {do: effect, as: first, key: ship, outcome: done, body: '2', want: {called: true}}
    - {do: hold, scope: $S/other}
    - {do: effect, as: first, scope: $S/other, key: ship, outcome: done, body: '3', want: {error: fenced, code: receiver_held}}
    - {do: standing, as: first, want: {found: true}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S/stock, also: [$S/order]}
    - {do: effect, as: second, key: ship, outcome: done, body: '4', want: {called: false, body: '1'}}

- name: overlapping scopes are refused
  steps:
    - {do: acquire, as: lease, scope: $S, also: [$S/inner], want: {error: refused, code: invalid, detail: overlap}}

- name: a server that is too old says so, and a grant that lacks a scope is given back
  steps:
    - {do: fault, route: /v1/acquire, mode: unknown_field}
    - {do: acquire, as: lease, scope: $S/a, also: [$S/b], want: {error: refused, code: invalid, detail: too old}}
    - {do: fault, route: /v1/acquire, mode: drop_also}
    - {do: acquire, as: lease, scope: $S/a, also: [$S/b], ttl_ms: 600000, want: {error: refused, code: invalid, detail: too old}}
    - {do: acquire, as: parent, scope: $S, supervise: true}
    - {do: fault, route: /v1/delegate, mode: unknown_route}
    - {do: delegate, as: parent, child: child, scope: $S/a, want: {error: refused, code: invalid, detail: too old}}
    - {do: fault, route: /v1/recall, mode: unknown_route}
    - {do: recall, as: parent, child: parent, want: {error: refused, code: invalid, detail: too old}}

- name: a job is retried after its own attempt, and not after another owner
  steps:
    - {do: acquire, as: read, scope: $S}
    - {do: release, as: read}
    - {do: acquire, as: first, scope: $S, after: read, job: $S, attempt: 1, retry: true}
    - {do: release, as: first}
    - {do: acquire, as: second, scope: $S, after: read, job: $S, attempt: 2, want: {error: fenced, code: epoch_moved}}
    - {do: acquire, as: second, scope: $S, after: read, job: $S, attempt: 2, retry: true, want: {retry_of: first}}
    - {do: release, as: second}
    - {do: acquire, as: other, by: b, scope: $S}
    - {do: release, as: other}
    - {do: acquire, as: third, scope: $S, after: read, job: $S, attempt: 3, retry: true, want: {error: fenced, code: epoch_moved}}
