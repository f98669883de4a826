// The replies that an `Operator` returns: the API's JSON, with times as RFC 3339 text.
// GET /openapi.json describes every field. A reply may have more fields than are listed here.

export type Row = Record<string, string | null>;

export interface Receiver {
  name: string;
  kind: string;
  state: string;
  detail?: string;
}

export interface Outstanding {
  kind: string;
  id: string;
  state: string;
  key?: string;
  scope?: string;
  detail?: string;
}

export interface Coverage {
  summary: string[];
  gaps: number;
  unknown?: boolean;
  nearest?: string;
}

export interface Hold {
  scope?: string;
  executor?: string;
  epoch: number;
  reason: string;
  by: string;
  requested_at: string;
  ended_grants: number;
  containment: "full" | "partial";
  witnessed: boolean;
  targets: Receiver[];
  outstanding: Outstanding[];
  coverage?: Coverage;
}

export interface Holder {
  scope: string;
  executor: string;
  epoch: number;
  granted_at: string;
  expires_at: string;
  job?: string;
  attempt?: number;
  also?: string[];
  supervise?: boolean;
  parent?: number;
}

export interface Waiter {
  id: string;
  executor: string;
  scope: string;
  since: string;
  needs_activation: boolean;
  action?: string;
  also?: string[];
  blocked_by?: string;
}

export interface Scope {
  scope: string;
  state: "vacant" | "open" | "held";
  epoch: number;
  holder: Holder | null;
  beneath?: Holder[];
  waiters: Waiter[];
  holds?: Hold[];
  outstanding: Outstanding[];
  truncated?: boolean;
}

/** One exact write. Without `target` it goes to the built-in documents. */
export interface Request {
  target?: string;
  method: string;
  path: string;
  content_type?: string;
  if_match?: string;
  body?: string;
}

export interface Approval {
  action: string;
  scope: string;
  request: Request;
  state: string;
  reason: string;
  expires_at: string;
  approved_by?: string;
  claimed_by?: string;
  proposed_by?: string;
  digest?: string;
  decision?: string;
  detail?: string;
  resolved_by?: string;
  activated_by?: string;
  epoch?: number;
  body_omitted?: boolean;
}

export interface ApprovalList {
  approvals: Approval[];
  next?: string;
}

/** Unless `compared`, the absence of `current` and `proposed` means nothing. */
export interface Preview {
  approval: Approval;
  applicable: boolean;
  obstacle?: string;
  compared: boolean;
  current?: string;
  proposed?: string;
  revision?: number;
  epoch: number;
  displaces?: string;
  blocked?: string;
}

export interface Effect {
  id: string;
  key: string;
  scope: string;
  state: "open" | "done" | "failed" | "unknown";
  executor: string;
  epoch: number;
  began_at: string;
  description?: string;
  result?: unknown;
}

export interface Change {
  target: string;
  resource: string;
  scope: string;
  epoch: number;
  executor: string;
  time: string;
  transaction: string;
  op: "insert" | "update" | "delete";
  key: Row;
  old: Row | null;
  new: Row | null;
  undone_by?: number;
}

export interface ChangeCount {
  target: string;
  resource: string;
  inserts: number;
  updates: number;
  deletes: number;
}

export interface Unreadable {
  target: string;
  detail: string;
}

export interface Unrecorded {
  target: string;
  resource?: string;
  detail: string;
}

/** One page. The changes are whole only if `unreadable` and `unrecorded` are empty. */
export interface ChangeList {
  changes: Change[];
  next: string;
  more: boolean;
  counts?: ChangeCount[];
  unreadable: Unreadable[];
  unrecorded: Unrecorded[];
}

export interface Conflict {
  resource: string;
  detail: string;
  key?: Row;
  left?: Row;
  now?: Row;
}

export interface UndoPart {
  target: string;
  state: string;
  detail?: string;
  counts: ChangeCount[];
  conflicts: Conflict[];
  conflict_count: number;
  skipped_count?: number;
}

export interface Undo {
  id: string;
  state: "running" | "planned" | "done" | "refused" | "failed";
  plan?: string;
  scopes: string[];
  blocked?: string;
  epoch?: number;
  parts: UndoPart[];
  effects: Effect[];
  unrecorded: Unrecorded[];
  code?: string;
  detail?: string;
}

export interface Event {
  seq: number;
  time: string;
  kind: string;
  actor: string;
  scope?: string;
  code?: string;
  epoch?: number;
  executor?: string;
  subject?: string;
  state?: string;
  reason?: string;
  detail?: string;
  target?: string;
  key?: string;
  count?: number;
}

export interface EventList {
  events: Event[];
  next: number;
}
