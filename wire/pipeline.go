package wire

import "encoding/json"

// MaxPipelineCalls is the most calls that one [PipelineRequest] may carry.
const MaxPipelineCalls = 128

// PipelineRequest is POST /v1/pipeline. Its calls run side by side, in no order.
// The reply is JSON Lines, with one [Answer] for each call in the order that they end.
type PipelineRequest struct {
	Calls []Call `json:"calls"`
}

// Call is a document write, an acquire, a delegation, a renewal, a release, a recall, or the begin
// or finish of a permit, as it would be sent to its own route. It has the credential of the request that carries it.
type Call struct {
	Method  string            `json:"method"`
	Path    string            `json:"path" doc:"As in a URL, such as /v1/renew"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty" doc:"The body, as text"`
}

// Answer is the reply that a [Call] would have had on its own route.
type Answer struct {
	Call    int                 `json:"call" doc:"Its place in calls, from 0"`
	Status  int                 `json:"status"`
	Headers map[string][]string `json:"headers,omitempty" doc:"Only for a refusal"`
	Body    json.RawMessage     `json:"body"`
}
