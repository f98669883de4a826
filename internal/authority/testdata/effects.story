= an effect that began before a hold is outstanding and blocks the next grant
A acquires drafts/17
A begins order -> open
A begins order -> open
op resolves order failed -> scope_busy
op holds drafts/17
hold is -> full order:unknown
B acquires drafts/17 wait=1m -> waiting
op activates drafts/17 B -> unreconciled
scope is drafts/17 -> held
B resolves order failed -> forbidden
op resolves order done
op resolves order failed -> key_reused
op activates drafts/17 B
B begins order -> done

= a call is not dispatched again before the first is resolved
A acquires drafts/17 ttl=1s job=j attempt=1
A begins order -> open
A acquires drafts/17 job=j attempt=2 -> unreconciled
server restarts
B acquires drafts -> unreconciled
C acquires drafts/18
B acquires drafts/17 wait=1m -> waiting
op resolves order failed
B has grant
B begins order -> open

= a late report is evidence and decides nothing
A acquires drafts/17 ttl=1s
A begins order -> open
time passes 1s
log is -> granted effect_began expired effect_changed
A finishes order done -> stale_or_unknown_epoch
A finishes order done -> stale_or_unknown_epoch
log is -> late_report stale_or_unknown_epoch stale_or_unknown_epoch
effect is order -> unknown done
B acquires drafts/17 -> unreconciled

= a finished effect blocks nothing and its outcome stands
A acquires drafts/17
A begins order -> open
B finishes order done with=A -> executor_mismatch
A finishes order done
A finishes order done
A finishes order failed -> key_reused
A releases
A begins other -> stale_or_unknown_epoch
B acquires drafts/17

= an owner that reports unknown may not call again
A acquires drafts/17
A begins order -> open
A finishes order unknown
A begins order -> unreconciled
A finishes order done
A begins order -> done

= under carry the successor gets the effect with its key
op sets drafts effects=carry
A acquires drafts/17 ttl=1s
A begins order -> open
time passes 1s
B acquires drafts/17
B finishes order done -> unreconciled
B begins order -> carried
A finishes order failed -> stale_or_unknown_epoch
B finishes order done
effect is order -> done

= of two callers under one grant only the first is told to make the call
A acquires drafts/17
A begins order request=one -> open
A begins order request=two -> scope_busy
A begins order -> scope_busy
A begins order request=one -> open
server restarts
A begins order request=two -> scope_busy
A begins order request=one -> open
A finishes order failed
A begins order request=two -> open
A begins order request=one -> scope_busy
A finishes order done
A begins order request=one -> done

= callers that send no request id pass for one caller
A acquires drafts/17
A begins order -> open
A begins order -> open
A begins order request=two -> scope_busy

= a carried effect goes to one caller
op sets drafts effects=carry
A acquires drafts/17 ttl=1s
A begins order request=one -> open
time passes 1s
B acquires drafts/17
B begins order request=two -> carried
B begins order request=one -> scope_busy
B begins order request=two -> carried

= a key is not used again for another request
A acquires drafts/17
A begins plain -> open
format is -> 1
A begins order fingerprint=ten -> open
format is -> 4
A begins order fingerprint=twenty -> key_reused
A finishes order done
server restarts
A begins order fingerprint=twenty -> key_reused
A begins order fingerprint=ten -> done
A begins order -> done

= a call that certainly failed may be corrected under its key
A acquires drafts/17
A begins order fingerprint=ten -> open
A finishes order failed
A begins order fingerprint=twenty -> open
A finishes order done
A begins order fingerprint=ten -> key_reused

= a carried effect keeps its fingerprint
op sets drafts effects=carry
A acquires drafts/17 ttl=1s
A begins order fingerprint=ten -> open
time passes 1s
B acquires drafts/17
B begins order fingerprint=twenty -> key_reused
B begins order -> carried
B finishes order done
B begins order fingerprint=twenty -> key_reused

= a failure of a carried effect leaves the earlier attempt in doubt
op sets drafts effects=carry
A acquires drafts/17 ttl=1s
A begins order -> open
time passes 1s
B acquires drafts/17 ttl=1s
B begins order -> carried
B finishes order failed
B finishes order failed
effect is order -> unknown
B begins order -> carried
time passes 1s
B finishes order failed -> stale_or_unknown_epoch
effect is order -> unknown unknown
op resolves order failed
effect is order -> failed unknown
