- name: one call proposes, waits and applies, and a second applies nothing
  steps:
    - {do: fault, route: /v1/proposals, mode: lose_reply, times: 1}
    - {do: propose, action: $S, path: $S, body: '{"days":45,"note":"é"}', background: true, want: {state: applied}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: stored, path: $S, want: {found: false}}
    - {do: approve_proposal, action: $S, mode: activate}
    - {do: join}
    - {do: propose, action: $S, path: $S, body: '{"days":45,"note":"é"}', want: {state: applied}}
    - {do: stored, path: $S, want: {revision: 1, body: '{"days":45,"note":"é"}'}}
    - {do: propose, action: $S, path: $S, body: '{"days":46}', want: {error: refused, code: key_reused}}

- name: a declined proposal fails with the approver's reason
  steps:
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {error: proposal, code: not_approved, state: declined, detail: Legal wants 30 days}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: decline, action: $S, body: Legal wants 30 days}
    - {do: join}
    - {do: stored, path: $S, want: {found: false}}

- name: a proposal outlasts its wait, and two calls that take it up apply it once
  steps:
    - {do: propose, action: $S, path: $S, body: '1', wait_ms: 50, want: {error: proposal, code: not_approved, state: proposed}}
    - {do: approve_proposal, action: $S, mode: activate}
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {state: applied}}
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {state: applied}}
    - {do: join}
    - {do: stored, path: $S, want: {revision: 1}}

- name: a proposal that is withdrawn while it waits for an operator says why
  steps:
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {error: proposal, code: not_approved, state: not_applied, detail: Second thoughts}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: approve_proposal, action: $S}
    - {do: await_scope, scope: $S, want: {waiters: 1}}
    - {do: withdraw, action: $S, body: Second thoughts}
    - {do: join}

- name: a proposal does not overwrite what its approver never saw
  steps:
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {error: proposal, code: precondition_failed, state: not_applied, detail: revision 1}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: approve_proposal, action: $S}
    - {do: await_scope, scope: $S, want: {waiters: 1}}
    - {do: acquire, as: other, by: b, scope: $S}
    - {do: put, as: other, path: $S, body: '2'}
    - {do: activate, scope: $S}
    - {do: join}
    - {do: stored, path: $S, want: {body: '2'}}

- name: a hold stops a proposal that waits for an operator
  steps:
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {error: fenced, code: receiver_held}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: approve_proposal, action: $S}
    - {do: await_scope, scope: $S, want: {waiters: 1}}
    - {do: hold, scope: $S}
    - {do: join}

- name: a proposal's wait outlasts an outage, and its receipt makes up for a lost reply
  retry_for_ms: 200
  steps:
    - {do: fault, route: /v1/claims, mode: lose_reply}
    - {do: propose, action: $S, path: $S, body: '1', background: true, want: {state: applied}}
    - {do: await_action, action: $S, want: {state: proposed}}
    - {do: approve_proposal, action: $S, mode: activate}
    - {do: await_answers, route: /v1/approvals, times: 2}
    - {do: fault, route: /v1/documents, mode: lose_reply}
    - {do: join}
    - {do: stored, path: $S, want: {revision: 1}}
