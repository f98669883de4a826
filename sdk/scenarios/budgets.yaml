- name: a write over the budget is rejected, and the lease stands
  steps:
    - {do: acquire, as: lease, scope: $S, max_rows: 1}
    - {do: put, as: lease, path: $S/1, body: '1'}
    - {do: put, as: lease, path: $S/2, body: '2', want: {error: fenced, code: over_budget}}
    - {do: standing, as: lease, want: {found: true}}

- name: a child has the budget that it was delegated with
  steps:
    - {do: acquire, as: parent, scope: $S, supervise: true, max_rows: 10}
    - {do: delegate, as: parent, child: child, scope: $S/a, max_rows: 1}
    - {do: put, as: child, path: $S/a/1, body: '1'}
    - {do: put, as: child, path: $S/a/2, body: '2', want: {error: fenced, code: over_budget}}
