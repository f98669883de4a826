package wire

import "time"

// Coverage says what a hold's containment rests on, and what it leaves out.
type Coverage struct {
	Summary   []string    `json:"summary" doc:"The same in sentences, the most important first"`
	Fenced    []string    `json:"fenced,omitempty" doc:"Receivers at which no write under an earlier grant can commit"`
	Drained   []string    `json:"drained,omitempty" doc:"Gates through which no call begins, and at which each earlier call has ended"`
	Gaps      int         `json:"gaps" doc:"Ways around the fence in the hold's reach, by each target's latest audit. Full containment does not close them"`
	Findings  []TargetGap `json:"findings,omitempty" doc:"The first of those gaps, for a caller who may audit"`
	Unaudited []string    `json:"unaudited,omitempty" doc:"Targets in its reach with no finished audit of their present protections"`
	Marked    bool        `json:"marked,omitempty" doc:"A table in its reach exempts a login when marked, and a worker that uses that login can mark itself"`
	Unknown   bool        `json:"unknown,omitempty" doc:"It ended no grant, and Picket knew nothing of its scope or executor, so the name may be mistyped"`
	Nearest   string      `json:"nearest,omitempty" doc:"In the reply to an unknown hold, the known scope or executor with the most similar name"`
}

// TargetGap is a gap that an audit found at a target.
type TargetGap struct {
	Target    string    `json:"target"`
	AuditedAt time.Time `json:"audited_at"`
	Finding
}
