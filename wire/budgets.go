package wire

// MaxBudget is the largest budget, in rows.
const MaxBudget = 1_000_000_000_000

// Budget is how many rows and documents a grant may change. Each receiver counts by itself.
type Budget struct {
	MaxRows   int64    `json:"max_rows"`
	Spent     int64    `json:"spent" doc:"At the receiver that has counted the most, as of its last poll. For a shared budget, by the whole family"`
	Uncounted []string `json:"uncounted,omitempty" doc:"Targets in its scopes that do not count, so that the budget does not bind there"`
}
