- name: an approved action is claimed once and sent byte for byte
  steps:
    - {do: approve, action: $S, scope: $S, body: '{ "days": 3.0, "note": "é" }'}
    - {do: fault, route: /v1/claims, mode: lose_reply, times: 1}
    - {do: claim, action: $S}
    - {do: claim, by: b, action: $S, want: {error: refused, code: already_claimed}}
    - {do: acquire, as: lease, scope: $S, action: $S, wait_ms: 60000, background: true}
    - {do: await_scope, scope: $S, want: {waiters: 1}}
    - {do: activate, scope: $S}
    - {do: join}
    - {do: put, as: lease, path: $S, body: '{"days":30}', want: {error: fenced, code: request_mismatch}}
    - {do: apply, as: lease, action: $S, want: {status: applied, revision: 1}}
    - {do: receipt, path: $S, key: $S, want: {found: true}}

- name: an effect that is done is not made again
  steps:
    - {do: acquire, as: first, scope: $S}
    - {do: fault, route: /v1/effects, mode: lose_reply, times: 1}
    - {do: effect, as: first, key: pay, outcome: done, body: '{"id":7}', want: {called: true, body: '{"id":7}'}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S}
    - {do: effect, as: second, key: pay, outcome: done, body: '{"id":8}', want: {called: false, body: '{"id":7}'}}

- name: a second process under the grant is not told to make the call
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: effect, as: lease, key: first, outcome: done, body: '1', want: {called: true}}
    - {do: other_process_begins, key: pay}
    - {do: effect, as: lease, key: pay, outcome: done, body: '1', want: {error: busy, code: scope_busy}}

- name: a second process under the grant is refused while the call is made
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: effect, as: lease, key: pay, outcome: outlives_lease, body: '1', background: true, want: {error: fenced}}
    - {do: await_answers, route: /v1/effects, times: 1}
    - {do: other_process_begins, key: pay, want: {error: refused, code: scope_busy}}
    - {do: hold, scope: $S}
    - {do: join}

- name: an effect whose begin was never answered can be begun again
  retry_for_ms: 300
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/effects, mode: lose_reply}
    - {do: effect, as: lease, key: pay, outcome: done, body: '1', want: {code: unavailable, error: any}}
    - {do: heal}
    - {do: effect, as: lease, key: pay, outcome: done, body: '1', want: {called: true}}

- name: an effect is made with a server that knows no request id for it
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: fault, route: /v1/effects, mode: no_request_id}
    - {do: effect, as: lease, key: pay, outcome: done, body: '1', want: {called: true}}
    - {do: effect, as: lease, key: pay, outcome: done, body: '2', want: {called: false, body: '1'}}

- name: an effect that certainly failed may be made again
  steps:
    - {do: acquire, as: lease, scope: $S}
    - {do: effect, as: lease, key: pay, outcome: failed, want: {error: call}}
    - {do: effect, as: lease, key: pay, outcome: done, body: '1', want: {called: true}}

- name: an effect that broke off blocks the next attempt
  steps:
    - {do: acquire, as: first, scope: $S}
    - {do: effect, as: first, key: pay, outcome: broken, want: {error: call}}
    - {do: effect, as: first, key: pay, outcome: done, body: '1', want: {error: refused, code: unreconciled, stop: true}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S, want: {error: refused, code: unreconciled, stop: true}}

- name: an effect passes to the successor where the policy carries it
  steps:
    - {do: policy, scope: $S, effects: carry}
    - {do: acquire, as: first, scope: $S}
    - {do: effect, as: first, key: pay, outcome: broken, want: {error: call}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S, want: {carried: [pay]}}
    - {do: effect, as: second, key: pay, outcome: done, body: '1', want: {called: true}}

- name: a carried effect stays in doubt if the lease lapses before the call
  steps:
    - {do: policy, scope: $S, effects: carry}
    - {do: acquire, as: first, scope: $S}
    - {do: effect, as: first, key: pay, outcome: broken, want: {error: call}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S, ttl_ms: 4000}
    # Renewals still arrive, so the grant stands at the server and the report counts.
    - {do: fault, route: /v1/, mode: delay_reply}
    - {do: effect, as: second, key: pay, outcome: done, body: '1', background: true, want: {error: fenced, code: grant_expired}}
    - {do: await_end, as: second, want: {code: grant_expired}}
    - {do: heal}
    - {do: join}
    - {do: acquire, as: third, scope: $S, wait_ms: 60000, want: {carried: [pay]}}

- name: a hold arrives during an effect
  steps:
    - {do: acquire, as: lease, scope: $S, ttl_ms: 6000}
    - {do: effect, as: lease, key: pay, outcome: outlives_lease, body: '1', background: true, want: {error: fenced}}
    - {do: await_answers, route: /v1/effects, times: 1}
    - {do: await_answers, route: /v1/renew, times: 1}
    - {do: hold, scope: $S}
    - {do: join}
    - {do: await_scope, scope: $S, want: {outstanding: [unknown]}}
    - {do: effect, as: lease, key: more, outcome: done, body: '1', want: {error: fenced, code: receiver_held}}

- name: an effect's key is refused for another request
  steps:
    - {do: acquire, as: first, scope: $S}
    - {do: effect, as: first, key: pay, fingerprint: '40 €', outcome: done, body: '1', want: {called: true}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S}
    - {do: effect, as: second, key: pay, fingerprint: '400 €', outcome: done, body: '2', want: {error: refused, code: key_reused}}
    - {do: effect, as: second, key: pay, fingerprint: '40 €', outcome: done, body: '3', want: {called: false, body: '1'}}
    - {do: fault, route: /v1/effects, mode: unknown_field}
    - {do: effect, as: second, key: more, fingerprint: '1 €', outcome: done, body: '4', want: {error: refused, detail: too old}}

- name: a carried effect that fails keeps the doubt about the earlier attempt
  steps:
    - {do: policy, scope: $S, effects: carry}
    - {do: acquire, as: first, scope: $S}
    - {do: effect, as: first, key: pay, outcome: broken, want: {error: call}}
    - {do: release, as: first}
    - {do: acquire, as: second, by: b, scope: $S}
    - {do: effect, as: second, key: pay, outcome: failed, want: {error: any, unknown: true, stop: true}}
    - {do: effect, as: second, key: pay, outcome: failed_quietly, body: '1', want: {error: unknown, stop: true}}
    - {do: release, as: second}
    - {do: acquire, as: third, scope: $S, want: {carried: [pay]}}
    - {do: effect, as: third, key: pay, outcome: done, body: '1', want: {called: true}}
