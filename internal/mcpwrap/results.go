package mcpwrap

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// codeTimedOut is the error with which the official SDKs report a request that they stopped waiting for.
const codeTimedOut = -32001

// outcomeOf says what a response tells of its call. Its text stays out of the evidence, since it may hold a secret.
func outcomeOf(response *jsonrpc.Response) (outcome, detail string) {
	if failure, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		if failure.Code == codeTimedOut {
			return wire.Unknown, "The MCP server reported a time-out."
		}
		return wire.Failed, fmt.Sprint("JSON-RPC error ", failure.Code)
	}
	var result struct {
		IsError    bool
		ResultType string
		Task       *struct{ TaskID string }
	}
	switch err := json.Unmarshal(response.Result, &result); {
	case err != nil:
		return wire.Unknown, "The MCP server's result could not be read."
	case result.ResultType == "task" || result.Task != nil:
		return wire.Unknown, "The MCP server goes on with the call as a task."
	case result.IsError:
		return wire.Failed, "The tool reported an error."
	case result.ResultType == "input_required":
		return wire.Done, "The tool asked for input. To go on, the client makes another call."
	default:
		return wire.Done, ""
	}
}

// refusal is the result of a call that got no permit, with the fields of picket mcp's refusals. They are
// text alone, since a client would check structured content against the tool's own schema.
func refusal(err error) json.RawMessage {
	code := fence.CodeOf(err)
	next := "STOP this work. The call was not made. Do not retry it, and do not make the change with another tool. Tell the user what was and was not done."
	if code.Retryable() {
		next = "The call was not made. Try it again later, and do not make the change another way. If it goes on failing, tell the user."
	}
	// Both hold only text and truth values.
	text, _ := json.Marshal(map[string]any{"code": code, "stop": !code.Retryable(), "retryable": code.Retryable(), "next": next, "detail": fence.DetailOf(err)})
	result, _ := json.Marshal(map[string]any{"resultType": "complete", "isError": true, "content": []any{map[string]string{"type": "text", "text": string(text)}}})
	return result
}
