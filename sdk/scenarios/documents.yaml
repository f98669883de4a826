- name: every kind of write
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: get, path: $S, want: {found: false}}
    - {do: put, as: lease, path: $S, body: '{"a":1}', if_absent: true, want: {revision: 1}}
    - {do: put, as: lease, path: $S, body: '{}', if_absent: true, want: {error: refused, code: precondition_failed, stop: false}}
    - {do: merge, as: lease, path: $S, body: '{"b":2}', if_revision: 1, want: {revision: 2}}
    - {do: merge, as: lease, path: $S, body: '{"c":3}', if_revision: 1, want: {error: refused, code: precondition_failed}}
    - {do: patch, as: lease, path: $S, body: '[{"op":"remove","path":"/a"}]', want: {revision: 3}}
    - {do: get, path: $S, want: {body: '{"b":2}', revision: 3}}
    - {do: delete, as: lease, path: $S, want: {revision: 4}}
    - {do: get, path: $S, want: {found: false}}
    - {do: put, as: lease, path: $S, body: 'null'}
    - {do: get, path: $S, want: {found: true, body: 'null'}}

- name: a key is applied once
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: put, as: lease, path: $S, body: '1', key: 'clé 鍵&+#', want: {status: applied}}
    - {do: put, as: lease, path: $S, body: '1', key: 'clé 鍵&+#', want: {status: already_applied, revision: 1}}
    - {do: put, as: lease, path: $S, body: '2', key: 'clé 鍵&+#', want: {error: refused, code: key_reused}}
    - {do: put, as: lease, path: $S, body: '2', key: "two\nlines", want: {error: refused, code: invalid}}
    - {do: receipt, path: $S, key: 'clé 鍵&+#', want: {found: true, revision: 1}}
    - {do: receipt, path: $S, key: other, want: {found: false}}

- name: a path is text, whatever a URL would make of it
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: put, as: lease, path: '$S/a b?c#d+e\f;g/%2F/%2E%2E/é鍵😀/%', body: '1'}
    - {do: stored, path: '$S/a b?c#d+e\f;g/%2F/%2E%2E/é鍵😀/%', want: {body: '1'}}
    - {do: get, path: '$S/a b?c#d+e\f;g/%2F/%2E%2E/é鍵😀/%', want: {body: '1'}}
    - {do: put, as: lease, path: $S/x/../y, body: '1', want: {error: refused, code: invalid}}
    - {do: get, path: $S/y, want: {found: false}}

- name: numbers keep their value
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: put, as: lease, path: $S, body: &numbers '[9007199254740993,-123456789012345678901234567890,0.1234567890123456789012345,0.1,"9007199254740993"]'}
    - {do: stored, path: $S, want: {body: *numbers}}
    - {do: get, path: $S, want: {body: *numbers}}

- name: segments
  steps:
    - {do: segment, body: 'a/b%c é', want: {body: 'a%2Fb%25c é'}}
    - {do: segment, body: "\0\n\x1f\x7f\x80", want: {body: "%00%0A%1F%7F\x80"}}
    - {do: segment, body: '', want: {body: '%'}}
    - {do: segment, body: '.', want: {body: '%2E'}}
    - {do: segment, body: '..', want: {body: '%2E%2E'}}
    - {do: segment, body: '...', want: {body: '...'}}

- name: another lock service's token
  steps:
    - {do: policy, scope: $S, rule: highest}
    - {do: put_with_token, path: $S, body: '1', token: '9007199254740993', want: {status: applied}}
    - {do: put_with_token, path: $S, body: '2', token: '9007199254740992', want: {error: fenced, code: stale_or_unknown_epoch}}

# A "?" marks a write of which an attempt may have been applied.
- name: each write of a batch has its own result
  steps:
    - {do: acquire, as: lease, scope: $S/mine, ttl_ms: 600000}
    - do: batch
      as: lease
      writes:
        - {do: put, path: $S/mine/1, body: '{"a":9007199254740993}', if_absent: true, key: once}
        - {do: put, path: $S/mine/1, body: '{}', if_absent: true}
        - {do: merge, path: $S/mine/1, body: '{"b":"é"}', if_revision: 1}
        - {do: patch, path: $S/mine/1, body: '[{"op":"remove","path":"/b"}]', if_revision: 1}
        - {do: put, path: $S/other, body: '1'}
        - {do: put, path: $S/mine/2, body: '1'}
        - {do: delete, path: $S/mine/2}
      want: {outcomes: [applied, precondition_failed, applied, precondition_failed, out_of_scope, applied, applied]}
    - {do: stored, path: $S/mine/1, want: {body: '{"a":9007199254740993,"b":"é"}'}}
    - {do: receipt, path: $S/mine/1, key: once, want: {found: true}}
    - {do: hold, scope: $S}
    - {do: batch, as: lease, writes: [{do: put, path: $S/mine/3, body: '1'}], want: {outcomes: [receiver_held]}}
    - {do: standing, as: lease, want: {found: false}}

- name: a batch whose reply is lost is applied once
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/batch, mode: lose_reply, times: 1}
    - do: batch
      as: lease
      writes: [{do: put, path: $S, body: '1'}, {do: put, path: $S, body: '2', if_absent: true}]
      want: {outcomes: [already_applied, 'precondition_failed?']}
    - {do: get, path: $S, want: {revision: 1}}

- name: a batch that is never answered leaves each write in doubt
  retry_for_ms: 300
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/batch, mode: lose_reply}
    - {do: batch, as: lease, writes: [{do: put, path: $S, body: '1'}], want: {outcomes: ['unavailable?']}}
    - {do: fault, route: /v1/batch, mode: standby}
    - {do: batch, as: lease, writes: [{do: put, path: $S, body: '2'}], want: {error: unreachable, unknown: false}}
