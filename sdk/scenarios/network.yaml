# Each of "servers" is a proxy before the one real server; "closed" refuses connections.

- name: the reply to an acquire is lost
  steps:
    - {do: fault, route: /v1/acquire, mode: lose_reply, times: 2}
    - {do: acquire, as: lease, scope: $S}
    - {do: sent, route: /v1/acquire, want: {requests: 1, repeated: true}}
    - {do: put, as: lease, path: $S, body: '1', want: {status: applied}}

- name: the reply to a write is lost
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: put, as: lease, path: $S, body: '[]'}
    - {do: fault, route: /v1/documents, mode: lose_reply, times: 2}
    - {do: patch, as: lease, path: $S, body: '[{"op":"add","path":"/-","value":1}]', want: {status: already_applied, revision: 2}}
    - {do: get, path: $S, want: {body: '[1]'}}

- name: the reply to a release is lost
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 600000}
    - {do: fault, route: /v1/release, mode: lose_reply, times: 1}
    - {do: release, as: lease}
    - {do: await_scope, scope: $S, want: {state: vacant}}

- name: a rejection does not hide an earlier attempt
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/documents, mode: lose_reply}
    - {do: put, as: lease, path: $S, body: '1', key: k, background: true, want: {error: fenced, code: receiver_held, unknown: true, key: k}}
    - {do: await_answers, route: /v1/documents, times: 1}
    - {do: hold, scope: $S}
    - {do: heal}
    - {do: join}
    - {do: receipt, path: $S, key: k, want: {found: true, revision: 1}}

- name: no answer is an unknown outcome
  retry_for_ms: 300
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/documents, mode: lose_reply}
    - {do: put, as: lease, path: $S, body: '1', key: k, want: {error: unknown, unknown: true, key: k}}
    - {do: heal}
    - {do: put, as: lease, path: $S, body: '1', key: k, want: {status: already_applied, revision: 1}}

- name: a write that no server looked at is not in doubt
  servers: [one, closed]
  retry_for_ms: 300
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/documents, mode: standby}
    - {do: put, as: lease, path: $S, body: '1', key: k, want: {error: unreachable, code: unavailable, unknown: false}}
    - {do: receipt, path: $S, key: k, want: {found: false}}

- name: nothing listens
  servers: [closed]
  retry_for_ms: 300
  steps:
    - {do: acquire, as: lease, scope: $S, want: {error: unreachable, code: unavailable}}

- name: the first servers are closed and standing by
  servers: [closed, one, two]
  steps:
    - {do: fault, server: one, route: /, mode: standby}
    - {do: acquire, as: lease, scope: $S}
    - {do: put, as: lease, path: $S, body: '1', want: {status: applied}}
    - {do: sent, server: one, route: /v1/documents, want: {requests: 0}}

- name: the lease survives its server being paused
  servers: [one, two]
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 6000}
    - {do: fault, server: one, route: /, mode: hang}
    - {do: await_answers, server: two, route: /v1/renew, times: 3}
    - {do: standing, as: lease, want: {found: true}}
    - {do: put, as: lease, path: $S, body: '1', want: {status: applied}}

- name: a write leaves a paused server
  servers: [one, two]
  timeout_ms: 2000
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 600000}
    - {do: fault, server: one, route: /, mode: hang}
    - {do: put, as: lease, path: $S, body: '1', want: {revision: 1}}

- name: a long wait leaves a paused server
  servers: [one, two]
  timeout_ms: 2000
  steps:
    - {do: fault, server: one, route: /, mode: hang}
    - {do: acquire, as: lease, scope: $S, wait_ms: 3600000}
    - {do: put, as: lease, path: $S, body: '1', want: {revision: 1}}

- name: a success that is not Picket's renews nothing
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 3000}
    - {do: fault, route: /v1/renew, mode: stranger}
    - {do: await_end, as: lease, want: {code: grant_expired}}

- name: an operator's hold is repeated after a lost reply, and a resume is not
  steps:
    - {do: fault, route: /v1/hold, mode: lose_reply, times: 1}
    - {do: operator_holds, scope: $S, want: {containment: full, earlier: 0}}
    - {do: fault, route: /v1/resume, mode: lose_reply, times: 1}
    - {do: operator_resumes, scope: $S, want: {error: unknown, stop: true}}
    - {do: sent, route: /v1/resume, want: {requests: 1, repeated: false}}
    - {do: await_scope, scope: $S, want: {state: vacant}}
