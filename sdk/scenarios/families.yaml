# "child" names the grant that a step makes or acts on. "take" adopts one that was handed out, and
# "watch" adopts one as under picket run. "parent" in "want" names the lease with that epoch.
# A lease of ten minutes is renewed only every 5 s, so what ends at once was ended by the client.

- name: a child ends at once with its parent
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true, ttl_ms: 600000, want: {supervises: true}}
    - {do: delegate, as: parent, child: middle, scope: $S/1, supervise: true, ttl_ms: 600000, want: {parent: parent}}
    - {do: delegate, as: middle, child: child, scope: $S/1/a, also: [$S/1/b], ttl_ms: 600000, want: {parent: middle, supervises: false, scopes: [$S/1/a, $S/1/b]}}
    - {do: put, as: child, path: $S/1/b, body: '1'}
    - {do: fault, route: /v1/renew, mode: hang}
    - {do: release, as: parent}
    - {do: await_end, as: child, want: {code: stale_or_unknown_epoch}}
    - {do: put, as: child, path: $S/1/b, body: '2', want: {error: fenced, code: stale_or_unknown_epoch}}

- name: a recall ends one descendant, and its scope passes on
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true}
    - {do: delegate, as: parent, child: middle, scope: $S, supervise: true}
    - {do: delegate, as: middle, child: one, scope: $S/1, ttl_ms: 600000}
    - {do: delegate, as: middle, child: two, scope: $S/2}
    - {do: fault, route: /v1/recall, mode: lose_reply, times: 1}
    - {do: recall, as: parent, child: one}
    - {do: standing, as: one, want: {found: false}}
    - {do: delegate, as: middle, child: next, scope: $S/1}
    - {do: put, as: one, path: $S/1, body: '1', want: {error: fenced, code: stale_or_unknown_epoch}}
    - {do: put, as: next, path: $S/1, body: '2', want: {revision: 1}}
    - {do: put, as: two, path: $S/2, body: '3'}

- name: refusals leave a supervisor standing
  steps:
    - {do: acquire, as: parent, scope: $S/fleet, supervise: true}
    - {do: delegate, as: parent, child: child, scope: $S/fleet/1}
    - {do: delegate, as: parent, child: no1, scope: $S/depot, want: {error: fenced, code: out_of_scope}}
    - {do: delegate, as: parent, child: no2, scope: $S/fleet/1/a, want: {error: busy}}
    - {do: hand_out, as: parent, child: no3, scope: $S/fleet/2, executor: nobody, want: {error: refused, code: invalid}}
    - {do: recall, as: parent, child: parent, want: {error: refused, code: not_found}}
    - {do: put, as: parent, path: $S/fleet/2, body: '1', want: {error: fenced, code: out_of_scope}}
    - {do: effect, as: parent, key: pay, outcome: done, body: '1', want: {error: fenced, code: out_of_scope}}
    - {do: standing, as: parent, want: {found: true}}
    - {do: put, as: child, path: $S/fleet/1, body: '1'}

- name: the reply to a delegation is lost
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true}
    - {do: fault, route: /v1/delegate, mode: lose_reply, times: 2}
    - {do: delegate, as: parent, child: child, scope: $S/1}
    - {do: sent, route: /v1/delegate, want: {requests: 1, repeated: true}}
    - {do: put, as: child, path: $S/1, body: '1'}

- name: a child that is handed out lasts only while its sub-agent renews it
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true}
    - {do: hand_out, as: parent, child: given, scope: $S/1, executor: b, ttl_ms: 4000}
    - {do: take, as: wrong, child: given, want: {error: fenced, code: executor_mismatch}}
    - {do: take, as: kept, by: b, child: given, want: {parent: parent, scopes: [$S/1]}}
    - {do: hand_out, as: parent, child: forgotten, scope: $S/2, ttl_ms: 4000}
    - {do: delegate, as: parent, child: next, scope: $S/2, wait_ms: 60000}
    - {do: put, as: kept, path: $S/1, body: '1'}
    - {do: release, as: kept}
    - {do: delegate, as: parent, child: again, scope: $S/1}

- name: one hold stops a family
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true, ttl_ms: 6000}
    - {do: delegate, as: parent, child: own, scope: $S/1, ttl_ms: 600000}
    - {do: hand_out, as: parent, child: given, scope: $S/2, executor: b}
    - {do: take, as: kept, by: b, child: given}
    - {do: hold, scope: $S}
    - {do: put, as: kept, path: $S/2, body: '1', want: {error: fenced, code: receiver_held}}
    - {do: await_end, as: parent, want: {code: receiver_held}}
    - {do: standing, as: own, want: {found: false}}
    - {do: delegate, as: parent, child: late, scope: $S/3, want: {error: fenced, code: receiver_held}}

- name: an adopted supervisor stands while a child has its whole scope
  steps:
    - {do: acquire, as: outer, scope: $S, supervise: true}
    - {do: delegate, as: outer, child: whole, scope: $S}
    - {do: watch, as: adopted, child: outer, want: {supervises: true}}
    - {do: recall, as: adopted, child: whole}
    - {do: delegate, as: adopted, child: child, scope: $S, ttl_ms: 600000, want: {parent: outer}}
    - {do: put, as: child, path: $S, body: '1'}
    - {do: release, as: adopted}
    - {do: standing, as: child, want: {found: false}}
    - {do: delegate, as: outer, child: next, scope: $S}
