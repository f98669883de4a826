package evidence

import "fmt"

// Options says what to verify an export against.
type Options struct {
	// PublicKey must come from elsewhere than the export.
	PublicKey string
	// Witness is an optional checkpoint kept outside the ledger. Take it before the export, or set Prove.
	Witness string
	// Prove, if set, is asked when the export alone cannot be compared with Witness.
	Prove Prover
	// Filtered accepts a filtered export. Without it nobody can pass off a
	// complete export with events removed by writing a filter into its header.
	Filtered bool
}

// Report says what a verified export shows.
type Report struct {
	// Events is how many the export holds, and Size how many its checkpoint covers.
	Events int64 `json:"events"`
	Size   int64 `json:"size"`
	// Complete means that no event from PrunedThrough+1 to Size is left out.
	Complete bool `json:"complete"`
	// PrunedThrough is the last event that the log says was pruned. For a filtered export it is 0.
	PrunedThrough int64   `json:"pruned_through"`
	Filter        *Filter `json:"filter,omitempty"`
	// WitnessedThrough is the last event that the witness's checkpoint vouches for.
	WitnessedThrough int64  `json:"witnessed_through"`
	Checkpoint       string `json:"checkpoint"`
	// Later is how many events the witness has seen after the export's last. A proof has shown that they follow it.
	Later int64 `json:"later,omitempty"`
}

// Fault is a kind of [Failure].
type Fault string

// Why an export does not verify.
const (
	Malformed    Fault = "malformed"     // not an export, or of a newer format
	BadSignature Fault = "bad_signature" // a checkpoint is not the key's
	Edited       Fault = "edited"
	Dropped      Fault = "dropped"
	Reordered    Fault = "reordered"
	CutOff       Fault = "cut_off"
	Filtered     Fault = "filtered"     // and Options.Filtered is not set
	Forked       Fault = "forked"       // the key signed another history for the witness
	Incomparable Fault = "incomparable" // the export lacks the hashes to compare with the witness's checkpoint
)

// Failure is the first thing wrong with an export. Unless the fault is Forked,
// the lines before Line hold authentic events.
type Failure struct {
	Fault Fault `json:"fault"`
	// Seq is the first event concerned, or 0. Through is above it when the
	// hashes narrow the fault down only to the events from Seq to Through.
	Seq     int64  `json:"seq,omitempty"`
	Through int64  `json:"through,omitempty"`
	Line    int64  `json:"line,omitempty"`
	Detail  string `json:"detail"`
}

func (f *Failure) Error() string {
	if f.Line == 0 {
		return f.Detail
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Detail)
}
